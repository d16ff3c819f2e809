package dashboard

import (
	"slices"
	"testing"

	"github.com/stintq/stint/internal/dev/testdb"
)

func TestActivityPlacesEachMinute(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	testdb.Exec(t, pool, `INSERT INTO stint._statistics (period, at, queue, arrived, due_again, succeeded, retried, died, leases_lost, possible_duplicates, largest_payload)
		SELECT 'minute', date_trunc('minute', now()) - m * interval '1 minute', 'a', 0, 0, 7, 2, 1, 0, 0, 0 FROM unnest('{10,90}'::integer[]) AS m`)
	activity, err := readActivity(t.Context(), pool)
	if err != nil {
		t.Fatal(err)
	}
	want := make([]minute, 60)
	want[59-testdb.Value[int](t, pool, `SELECT floor(date_part('epoch', $1 - max(at)) / 60)::integer FROM stint._statistics`, activity.Until)] = minute{7, 3}
	if got := activity.Queues["a"]; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
