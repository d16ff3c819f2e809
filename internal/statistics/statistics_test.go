package statistics

import (
	"context"
	"errors"
	"math"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/internal/dev/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func success(queue string, run time.Duration) Attempt {
	return Attempt{Queue: queue, First: true, DueAt: time.Now(), Ran: true, Run: run}
}

func flush(t *testing.T, r *Recorder, pool *pgxpool.Pool) {
	t.Helper()
	if err := r.Flush(t.Context(), pool); err != nil {
		t.Error(err)
	}
}

// flaky loses its statements, or only their answers.
type flaky struct {
	*pgxpool.Pool
	arrives bool
}

func (f flaky) Exec(ctx context.Context, sql string, args ...any) (tag pgconn.CommandTag, err error) {
	if f.arrives {
		tag, err = f.Pool.Exec(ctx, sql, args...)
	}
	return tag, errors.Join(err, errors.New("connection lost"))
}

func TestFlushCountsOnceWhateverIsLost(t *testing.T) {
	t.Parallel()
	pool := testdb.Connect(t, testdb.URL(t))
	var r Recorder
	for _, arrives := range []bool{true, true, false, true, false} {
		r.Ended(success("q", time.Millisecond))
		if err := r.Flush(t.Context(), flaky{pool, arrives}); err == nil {
			t.Fatal("a lost flush returned no error")
		}
	}
	flush(t, &r, pool)
	got := testdb.Value[string](t, pool, `
		SELECT string_agg(concat_ws(' ', period, a, s, r), ', ' ORDER BY period)
		FROM (SELECT period, sum(arrived) AS a, sum(succeeded) AS s, sum((run -> '1000')::int) AS r FROM stint._statistics GROUP BY 1) AS p`)
	if want := "ever 5 5 5, hour 5 5 5, minute 5 5 5"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFlushSendsNothingWhenIdle(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	var r Recorder
	r.LeaseLost("q")
	flush(t, &r, pool)
	if err := r.Flush(t.Context(), flaky{Pool: pool}); err != nil {
		t.Errorf("with nothing new to say, a statement was sent: %v", err)
	}
}

func TestWorkersFlushTogether(t *testing.T) {
	t.Parallel()
	databaseURL := testdb.URL(t)
	pool := testdb.Connect(t, testdb.Role(t, databaseURL, "worker"))
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			var r Recorder
			for range 20 {
				for _, queue := range []string{"a", "b", "c", "d", "e"} {
					r.Ended(success(queue, 11*time.Millisecond))
					r.Ended(Attempt{Queue: queue, Outcome: Retried, Ran: true, Run: time.Second})
				}
				flush(t, &r, pool)
			}
		})
	}
	wg.Wait()
	if n := testdb.Value[int](t, testdb.Connect(t, databaseURL), `
		SELECT count(*) FROM stint._statistics
		WHERE period = 'ever' AND (arrived, due_again, succeeded, retried) = (80, 80, 80, 80)
		  AND run = '{"12000": 80, "1000000": 80, "sum": 80880000}'`); n != 5 {
		t.Errorf("%d queues have the right totals, want 5", n)
	}
}

func TestPruneKeepsSevenDaysAndTheTotals(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	var r Recorder
	r.Ended(success("q", 0))
	flush(t, &r, pool)
	for _, step := range []struct{ older, want string }{{"6 days 22 hours", "{ever,hour,minute} 1"}, {"3 hours", "{ever} 0"}} {
		testdb.Exec(t, pool, `UPDATE stint._statistics SET at = at - $1::text::interval WHERE period <> 'ever'`, step.older)
		testdb.Exec(t, pool, `UPDATE stint._flushes SET at = at - $1::text::interval`, step.older)
		testdb.Exec(t, pool, `SELECT stint._prune(1000)`)
		got := testdb.Value[string](t, pool, `SELECT concat_ws(' ', array_agg(DISTINCT period), (SELECT count(*) FROM stint._flushes)) FROM stint._statistics`)
		if got != step.want {
			t.Errorf("%s later: got %q, want %q", step.older, got, step.want)
		}
	}
}

func TestBucketsRoundUpByAtMostAQuarter(t *testing.T) {
	t.Parallel()
	for i, bound := range bounds[1:] {
		if before := bounds[i]; bound <= before || 4*bound > 5*before {
			t.Errorf("%d follows %d", bound, before)
		}
	}
	var h histogram
	for _, d := range []time.Duration{-time.Second, 100 * time.Microsecond, 101 * time.Microsecond, math.MaxInt64} {
		h.add(d)
	}
	if h.counts[0] != 2 || h.counts[1] != 1 || h.counts[len(bounds)-1] != 1 {
		t.Errorf("counts are %v", h.counts)
	}
}

func BenchmarkEnded(b *testing.B) {
	var r Recorder
	attempt := success("charges", 3*time.Millisecond)
	for b.Loop() {
		r.Ended(attempt)
	}
}
