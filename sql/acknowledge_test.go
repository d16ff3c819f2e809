package sql_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/stintq/stint/internal/dev/testdb"
)

// Consecutive ids are found one way and the rest another, so the gaps are drawn at random.
func TestEachJobOfABulkAcknowledgementMeetsItsOwnFence(t *testing.T) {
	pool := database(t)
	all := fill(t, pool, 60, `'queue', 'q'`)
	testdb.Exec(t, pool, `UPDATE stint.jobs SET _lease_token = id + 1000`)
	rapid.Check(t, func(r *rapid.T) {
		left := rapid.SliceOfN(rapid.SampledFrom(all), 0, 40).Draw(r, "left out")
		stale := rapid.SliceOfN(rapid.SampledFrom(all), 0, 5).Draw(r, "stale")
		var ids, tokens, wantLost, wantDone []int64
		for _, id := range slices.DeleteFunc(slices.Clone(all), func(id int64) bool { return slices.Contains(left, id) }) {
			if ids = append(ids, id); slices.Contains(stale, id) {
				tokens, wantLost = append(tokens, id+1001), append(wantLost, id) // its neighbour's
			} else {
				tokens, wantDone = append(tokens, id+1000), append(wantDone, id)
			}
		}
		tx := testdb.Begin(t, pool)
		defer rollback(t, tx)
		lost := testdb.Value[[]int64](t, tx, `SELECT stint._acknowledge_many($1, $2, 'worker', $1, NULL, false)`, ids, tokens)
		done := testdb.Value[[]int64](t, tx, `
			SELECT ARRAY(SELECT id FROM stint.finished_jobs WHERE started_at = now() - id * interval '1 microsecond' ORDER BY id)`)
		live := testdb.Value[int](t, tx, `SELECT count(*) FROM stint.jobs`)
		if slices.Sort(lost); !slices.Equal(lost, wantLost) || !slices.Equal(done, wantDone) || live != len(all)-len(done) {
			r.Fatalf("lost %v, finished %v and left %d; want %v and %v", lost, done, live, wantLost, wantDone)
		}
	})
}
