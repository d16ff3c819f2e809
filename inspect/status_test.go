package inspect

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/internal/statistics"
)

const tomorrow = `'run_at', now() + interval '1 day'`

// inWindow reports whether a rate is count jobs over the window, which is four to five minutes long.
func inWindow(perMinute float64, count int) bool {
	return perMinute >= float64(count)/5 && perMinute <= float64(count)/4
}

func TestStatusCountsEachState(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	s.configure("q", `{"owner": "payments"}`)
	s.enqueue("q", 10, ``)
	s.age(time.Hour)
	s.enqueue("q", 4, tomorrow)
	s.enqueue("q", 2, `'priority', 5, 'tenant', 'a'`)
	s.claim("q", 1)
	s.fail(`{"reason": "permanent"}`)
	s.claim("q", 3)

	q := s.status("q")
	if q.Ready != 8 || q.Scheduled != 4 || q.Running != 3 || q.Dead != 1 || q.Workers != 1 || q.Owner != "payments" ||
		q.Guarantee != "at-least-once" || q.OldestReady < 3600 || q.OldestReady > 3700 || len(q.Estimated)+len(q.HeldBy) != 0 {
		t.Error(show(q))
	}
}

func TestStatusShowsArrivalsWithNoWorker(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	s.enqueue("q", 7, ``)
	s.age(time.Hour)
	s.enqueue("q", 100, ``)
	s.enqueue("q", 50, tomorrow)
	s.enqueue("backdated", 20, `'run_at', '2001-01-01T00:00:00Z'`)
	if q := s.status("q"); !inWindow(q.InPerMinute, 100) || q.OutPerMinute != 0 || q.Guarantee != "" {
		t.Error(show(q))
	}
	if q := s.status("backdated"); !inWindow(q.InPerMinute, 20) || q.OldestReady > 100 {
		t.Errorf("a job is not due before it exists: %s", show(q))
	}
}

func TestStatusHasRatesAndPercentiles(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	s.configure("q", `{}`)
	for n := range time.Duration(100) {
		s.record(statistics.Attempt{
			Queue: "q", First: n < 80, Ran: true, Wait: 2 * time.Millisecond, Run: (n + 1) * time.Millisecond, Completion: 7 * time.Second, PayloadBytes: int(n),
		})
	}
	s.record(slices.Repeat([]statistics.Attempt{{Queue: "q", Outcome: statistics.Retried}}, 30)...)
	s.record(slices.Repeat([]statistics.Attempt{{Queue: "q", Outcome: statistics.Died}}, 50)...)

	q := s.status("q")
	if !inWindow(q.InPerMinute, 80) || !inWindow(q.OutPerMinute, 150) || !inWindow(q.RetriedPerMinute, 30) || !inWindow(q.DiedPerMinute, 50) ||
		q.WaitP99 != 0.002 || q.RunP50 != 0.05 || q.RunP99 != 0.1 || q.CompletionP50 != 7 || q.LargestPayload != 99 {
		t.Error(show(q))
	}

	totals, err := Totals(t.Context(), s.reader)
	if err != nil {
		t.Fatal(err)
	}
	if got := totals[0]; got.Succeeded != 100 || got.Retried != 30 || got.Died != 50 ||
		got.Run.Count != 100 || got.Run.Sum != 5.05 || got.Run.AtMost(0.025) != 25 || got.Wait.AtMost(0.001) != 0 {
		t.Error(show(got))
	}

	s.exec(`UPDATE stint._statistics SET at = at - interval '1 day' WHERE period = 'minute'`)
	if q := s.status("q"); q.InPerMinute != 0 || q.OutPerMinute != 0 || q.RunP99 != 0 {
		t.Errorf("a day later: %s", show(q))
	}
}

func TestStatusSaysWhyJobsWait(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		settings, options string
		claim             int
		then              func(*system)
		want              []Hold
	}{
		"nothing":    {settings: `{"max_running": 50, "max_running_per_tenant": 50, "rate": 1000, "max_depth": 21}`, claim: 2},
		"no worker":  {want: []Hold{HoldNoWorker}},
		"gone":       {claim: 2, then: func(s *system) { s.exec(`UPDATE stint.workers SET expires_at = now()`) }, want: []Hold{HoldNoWorker}},
		"paused":     {settings: `{"paused": true}`, claim: 2, want: []Hold{HoldPaused}},
		"slots":      {settings: `{"max_running": 15}`, claim: 10, want: []Hold{HoldSlotsFull}},
		"running":    {settings: `{"max_running": 2}`, claim: 10, want: []Hold{HoldMaxRunning}},
		"per tenant": {settings: `{"max_running_per_tenant": 2}`, options: `'tenant', (n % 2)::text`, claim: 10, want: []Hold{HoldMaxRunningPerTenant}},
		"rate":       {settings: `{"rate": 0.001}`, claim: 10, want: []Hold{HoldRate}},
		"ordering":   {options: `'ordering_key', 'k'`, claim: 20, want: []Hold{HoldInLine}},
		"depth":      {settings: `{"max_depth": 20}`, claim: 2, want: []Hold{HoldMaxDepth}},
		"group": {settings: `{"limit_group": "g"}`, claim: 2, want: []Hold{HoldMaxRunning},
			then: func(s *system) { s.configure("other", `{"limit_group": "g", "max_running": 2}`) }},
		"dead letter": {settings: `{"hold_on_dead": true}`, options: `'ordering_key', 'k'`, claim: 20, want: []Hold{HoldInLine, HoldLineHeld},
			then: func(s *system) { s.fail(`{"reason": "permanent"}`) }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSystem(t)
			if test.settings != "" {
				s.configure("q", test.settings)
			}
			s.enqueue("q", 20, test.options)
			if test.claim > 0 {
				s.claim("q", test.claim)
			}
			if test.then != nil {
				test.then(s)
			}
			if q := s.status("q"); !slices.Equal(q.HeldBy, test.want) || q.Ready+q.Running+q.Dead != 20 {
				t.Errorf("want it held by %v: %s", test.want, show(q))
			}
		})
	}
}

func TestStatusEstimatesWhatIsTooManyToCount(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	s.enqueue("big", 45_000, ``)
	s.age(time.Hour)
	s.enqueue("big", 5, `'priority', -1`)
	s.enqueue("big", 3, tomorrow)
	s.enqueue("later", 15_000, tomorrow)
	s.enqueue("later", 5, ``)
	s.claim("big", 2)
	near := func(got, want int64) bool { return math.Abs(float64(got-want)) < float64(want)/5 }

	// Neither finished jobs nor a lock on them matter.
	testdb.Exec(t, testdb.Begin(t, s.pool), `LOCK stint.finished_jobs`)
	if q := s.status("big"); !near(q.Ready, 45_000) || !slices.Equal(q.Estimated, []string{"ready", "running"}) ||
		q.Running != 2 || q.Scheduled != 3 || !inWindow(q.InPerMinute, 5) || q.OldestReady < 3600 {
		t.Error(show(q))
	}
	if q := s.status("later"); !near(q.Scheduled, 15_000) || !slices.Equal(q.Estimated, []string{"scheduled"}) || q.Ready != 5 {
		t.Error(show(q))
	}
	series, err := History(t.Context(), s.reader, "big", Day)
	if err != nil {
		t.Fatal(err)
	}
	if last := series.Points[len(series.Points)-1]; !series.Estimated || !near(last.Backlog, 45_000) {
		t.Errorf("estimated is %v, and the last point %s", series.Estimated, show(last))
	}
}

func TestWorkers(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	s.enqueue("q", 3, ``)
	s.claim("q", 2)
	s.exec(`SELECT stint._register(9007199254740993, 'host:2', '{}', 1, -1, 0)`)
	workers, err := Workers(t.Context(), s.reader)
	if err != nil {
		t.Fatal(err)
	}
	if len(workers) != 2 || !workers[0].Live || workers[0].Running["q"] != 2 || workers[0].Handlers["q"].Concurrency != 10 ||
		workers[1].Live || workers[1].ID != 9007199254740993 {
		t.Error(show(workers))
	}
}

func TestStatusEstimatesTooManyDeadLetters(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	// Fifty long queues share the allowance, so each is counted up to 2,000.
	s.exec(`INSERT INTO stint.dead_letters (id, queue, payload, reason, last_error, errors, attempts, crashes, possible_duplicate,
			died_at, run_at, created_at, priority, correlation_id, holds_line, _follow_up, _cause)
		SELECT n, 'q' || CASE WHEN n > 10000 THEN 0 ELSE n % 50 END, '1', 'exhausted', repeat('x', 1000), '[]', 1, 0, false,
			now(), now(), now(), 0, '', false, false, 'x'
		FROM generate_series(1, 19800) AS n`)
	if q := s.status("q0"); q.Dead < 8000 || q.Dead > 12000 || !slices.Equal(q.Estimated, []string{"dead"}) {
		t.Error(show(q))
	}
	if q := s.status("q1"); q.Dead != 200 || q.IsEstimate("dead") {
		t.Error(show(q))
	}
}
