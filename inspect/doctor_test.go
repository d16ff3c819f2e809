package inspect

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

type job = worker.Job[int]

var charges = jobs.NewQueue[int]("charges")

func succeed(context.Context, *job) error { return nil }

func hang(ctx context.Context, _ *job) error {
	<-ctx.Done()
	return ctx.Err()
}

func (s *system) newWorker(handler worker.Handler) *worker.Worker {
	s.t.Helper()
	quiet := zerolog.Nop()
	w, err := worker.New(s.pool, worker.Config{Logger: &quiet, ShutdownGrace: time.Millisecond, OnEvent: s.onEvent}, handler)
	if err != nil {
		s.t.Fatal(err)
	}
	return w
}

// work runs a worker until the test ends.
func (s *system) work(handler worker.Handler) {
	s.t.Helper()
	w, stopped := s.newWorker(handler), make(chan error)
	go func() { stopped <- w.Run(s.t.Context()) }()
	s.t.Cleanup(func() {
		if err := <-stopped; err != nil {
			s.t.Error(err)
		}
	})
	testdb.Await(s.t, s.pool, `SELECT count(*) > 0 FROM stint.workers WHERE id <> 1`)
}

func (s *system) drain(handler worker.Handler) {
	s.t.Helper()
	if err := s.newWorker(handler).Drain(s.t.Context()); err != nil {
		s.t.Fatal(err)
	}
}

func (s *system) findings(limits limits) []Finding {
	s.t.Helper()
	diagnosis, err := doctor(s.t.Context(), s.reader, limits)
	if err != nil {
		s.t.Fatal(err)
	}
	return diagnosis.Findings
}

// awaitFindings waits until the findings about queues are just these, and returns them as JSON.
// Those about the server are left out, since a server for tests is not set up safely.
func (s *system) awaitFindings(want ...string) string {
	s.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(100 * time.Millisecond) {
		found := slices.DeleteFunc(s.findings(usualLimits), func(f Finding) bool { return f.Queue == "" })
		if slices.EqualFunc(found, want, func(f Finding, check string) bool { return f.Check == check }) {
			return show(found)
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("want the findings %v, got %s", want, show(found))
		}
	}
}

func TestDoctorFindsWhatIsWrongWithAQueue(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		name  string
		cause func(*system)
		want  string // the checks
		says  string
	}{
		{"no worker", func(s *system) {
			s.drain(worker.AtLeastOnce(charges, succeed))
			s.enqueue("charges", 3, ``)
			s.enqueue("payouts", 1, tomorrow)
		}, "no_worker no_worker", "3 jobs ready"},

		{"misspelled name", func(s *system) {
			s.work(worker.AtLeastOnce(charges, succeed))
			s.enqueue("Charge;s", 1, ``)
		}, "no_worker", "stint queue move 'Charge;s' charges"},

		{"more in than out", func(s *system) {
			s.configure("charges", `{"rate": 0.01}`)
			s.enqueue("charges", 50, ``)
			s.age(time.Minute)
			s.work(worker.AtLeastOnce(charges, succeed))
			testdb.Await(s.t, s.pool, `SELECT count(*) = 1 FROM stint.finished_jobs`)
		}, "falling_behind", "(at its rate)"},

		{"slow handlers", func(s *system) {
			s.enqueue("charges", 5, ``)
			s.age(time.Minute)
			s.work(worker.AtLeastOnce(charges, hang, worker.Concurrency(2)))
		}, "slots_full", "running on 1 worker"},

		{"retry storm", func(s *system) {
			s.enqueue("charges", 30, ``)
			s.work(worker.AtLeastOnce(charges, func(context.Context, *job) error { return worker.RetryAfter(time.Hour, errors.New("503")) }))
		}, "retry_storm", "100% of attempts"},

		{"lost lease", func(s *system) {
			s.enqueue("charges", 2, ``)
			s.claim("charges", 2)
			s.exec(`UPDATE stint.jobs SET leased_until = now(); UPDATE stint.workers SET expires_at = now()`)
			// The jobs can be claimed before the rescue's answer comes, which the drain must not end without.
			rescued := make(chan struct{}, 2)
			s.onEvent = func(e worker.Event) {
				if e.Kind == worker.EventRescued {
					rescued <- struct{}{}
				}
			}
			s.drain(worker.AtLeastOnce(charges, func(ctx context.Context, _ *job) error {
				select {
				case <-rescued:
					return nil
				case <-ctx.Done():
					return ctx.Err()
				}
			}))
		}, "leases_lost possible_duplicates", "2 leases in the last hour"},

		{"possible duplicate", func(s *system) {
			s.enqueue("charges", 1, ``)
			s.work(worker.AtLeastOnce(charges, func(_ context.Context, job *job) error {
				if job.Attempt == 1 {
					return worker.RetryAfter(0, errors.New("no answer"))
				}
				return nil
			}))
		}, "possible_duplicates", "1 attempt succeeded"},

		{"tight timeout", func(s *system) {
			s.enqueue("charges", 1, ``)
			s.work(worker.AtLeastOnce(charges, hang, worker.Timeout(100*time.Millisecond), worker.Backoff(time.Hour, time.Hour)))
		}, "tight_timeout", "is 100ms"},

		{"dead letters", func(s *system) {
			s.enqueue("charges", 2, ``)
			s.drain(worker.AtLeastOnce(charges, func(context.Context, *job) error { return worker.Permanent(errors.New("no")) }))
		}, "unowned_dead_letters", "2 dead letters"},

		{"held line", func(s *system) {
			s.configure("charges", `{"hold_on_dead": true, "owner": "payments"}`)
			s.enqueue("charges", 3, `'ordering_key', 'k'`)
			s.work(worker.AtLeastOnce(charges, func(context.Context, *job) error { return worker.Permanent(errors.New("no")) }))
		}, "line_held", "2 jobs in line"},

		{"large payload that has run", func(s *system) {
			s.enqueue("mail", 1, `'payload', repeat('x', 300 << 10)`)
			s.drain(worker.Transactional(jobs.NewQueue[string]("mail"), func(context.Context, pgx.Tx, *worker.Job[string]) error { return nil }))
		}, "large_payload", "301 KiB"},

		{"large payload that waits", func(s *system) {
			s.enqueue("mail", 1, `'payload', repeat('x', 300 << 10)`)
		}, "no_worker large_payload", "301 KiB"},

		{"full and forgotten", func(s *system) {
			s.configure("charges", `{"paused": true, "max_depth": 2}`)
			s.enqueue("charges", 2, ``)
			s.age(time.Hour)
		}, "queue_full long_wait", "stint queue resume charges"},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			s := newSystem(t)
			test.cause(s)
			if found := s.awaitFindings(strings.Fields(test.want)...); !strings.Contains(found, test.says) {
				t.Errorf("%q is not in %s", test.says, found)
			}
		})
	}
}

func TestDoctorFindsASchemaThatIsBehind(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	s.exec(`DELETE FROM stint._migrations WHERE version_id > 1; DROP VIEW stint.queue_status`)
	if found := s.findings(usualLimits); len(found) != 1 || found[0].Check != "schema_outdated" || !strings.Contains(found[0].Evidence, "have version 1") {
		t.Error(show(found))
	}
}

func TestWorkersReportWhatTheyDid(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	s.enqueue("charges", 100, ``)
	s.age(2 * time.Minute)
	s.drain(worker.Transactional(charges, func(_ context.Context, _ pgx.Tx, job *job) error {
		time.Sleep(2 * time.Millisecond)
		switch {
		case job.Payload <= 10:
			return worker.Permanent(errors.New("no"))
		case job.Payload <= 30:
			return worker.RetryAfter(time.Hour, errors.New("later"))
		case job.Payload <= 35:
			return worker.Snooze(time.Hour)
		}
		return nil
	}))
	if q := s.status("charges"); !inWindow(q.InPerMinute, 95) || !inWindow(q.OutPerMinute, 75) || !inWindow(q.RetriedPerMinute, 20) ||
		!inWindow(q.DiedPerMinute, 10) || q.WaitP50 != 150 || q.CompletionP50 != 150 || q.RunP50 < 0.002 || q.RunP50 > 30 {
		t.Error(show(q))
	}
}
