package surface

import (
	"testing"

	"github.com/stintq/stint/internal/dev/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func TestDescribeTellsABreakFromAnAddition(t *testing.T) {
	t.Parallel()
	const want = "Removed or changed, which breaks users:\n- old\nAdded, to be kept from the next release on:\n+ new\n"
	if got := describe([]string{"kept", "old"}, []string{"kept", "new"}); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}
