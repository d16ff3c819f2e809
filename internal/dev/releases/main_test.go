package releases

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stintq/stint/internal/dev/testdb"
)

const root = "../../.."

func TestMain(m *testing.M) { testdb.Main(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	check(t, err)
	return string(text)
}

// eachRelease runs test on the folder of each release, in parallel.
func eachRelease(t *testing.T, test func(t *testing.T, release string)) {
	t.Helper()
	dumps, err := filepath.Glob(root + "/testdata/releases/*/database.sql")
	if len(dumps) == 0 {
		t.Fatalf("found no release: %v", err)
	}
	for _, dump := range dumps {
		release := filepath.Dir(dump)
		t.Run(filepath.Base(release), func(t *testing.T) {
			t.Parallel()
			test(t, release)
		})
	}
}
