package flow_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/flow"
	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/stinttest"
	"github.com/stintq/stint/worker"
)

func TestALegIsOneTransactionAndItsStepsRunOnce(t *testing.T) {
	s := newShop(t)
	run := s.start(func(ctx context.Context, f *flow.Flow) error {
		// Every error is swallowed until the end.
		return cmp.Or(write(ctx, f, "a"), write(ctx, f, "b"), flow.Sleep(ctx, f, "nap", time.Hour), write(ctx, f, "c"))
	})
	s.wantState(run.ID, "waiting")
	s.want("1", `SELECT count(DISTINCT xmin::text) FROM (SELECT xmin FROM ledger UNION ALL SELECT xmin FROM stint._steps) AS r`)
	run.Advance(59 * time.Minute)
	s.wantLedger("a, b")
	run.Advance(time.Minute)
	s.wantLedger("a, b, c")
	s.wantState(run.ID, "succeeded")
	s.want(`a done "a", b done "b", nap done, c done "c"`, `SELECT concat_ws(' ', name, state, result) FROM stint.steps ORDER BY seq`)
}

func TestAStepsFailureRollsItsLegBackEvenIfSwallowed(t *testing.T) {
	for _, how := range []string{"error", "panic"} {
		t.Run(how, func(t *testing.T) {
			s, broken := newShop(t), true
			run := s.start(func(ctx context.Context, f *flow.Flow) error {
				defer func() { _ = recover() }()
				_ = cmp.Or(write(ctx, f, "a"), call(ctx, f, "child"), write(ctx, f, "b"))
				_, _ = flow.Step(ctx, f, "c", func(ctx context.Context, tx pgx.Tx) (int, error) {
					if err := enter(ctx, tx, "c"); !broken {
						return 0, err
					} else if how == "panic" {
						panic("a bug")
					}
					return 0, errors.New("a bug")
				})
				return nil
			})
			s.wantState(run.ID, "dead exhausted")
			s.wantLedger("a, child")
			broken = false
			s.must(jobs.Replay(t.Context(), s.pool, run.ID))
			run.Run()
			s.wantLedger("a, child, b, c")
		})
	}
}

func TestAnOutsideStepKeepsItsKeyAndItsResult(t *testing.T) {
	s := newShop(t)
	var calls []flow.Attempt
	failures := 0
	run := stinttest.StartFlow(t, s.pool, handler(func(ctx context.Context, f *flow.Flow) error {
		err := write(ctx, f, "before")
		for _, name := range []string{"one", "two"} {
			_, err = flow.AtLeastOnce(ctx, f, name, func(_ context.Context, a flow.Attempt) (int, error) {
				s.wantLedger("before")
				s.want("0", `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND state = 'idle in transaction'`)
				if calls = append(calls, a); !a.PossibleDuplicate {
					return 0, errors.New("no answer")
				}
				return 7, nil
			})
		}
		if err == nil && failures == 0 {
			failures++
			return errors.New("what follows fails")
		}
		return err
	}, worker.MaxAttempts(2), worker.Backoff(time.Hour, time.Hour)), "order")
	// Three failures in all, with a further step on record before each.
	for range 3 {
		s.wantState(run.ID, "scheduled")
		run.Advance(time.Hour)
	}
	s.wantState(run.ID, "succeeded")
	one, two := calls[0].OutboundKey, calls[2].OutboundKey
	if want := fmt.Sprint([]flow.Attempt{{one, false}, {one, true}, {two, false}, {two, true}}); fmt.Sprint(calls) != want || one == two {
		t.Errorf("the calls were %v", calls)
	}
}

func TestAnOutsideStepThatKeepsFailingUsesUpItsAttempts(t *testing.T) {
	s := newShop(t)
	run := stinttest.StartFlow(t, s.pool, handler(func(ctx context.Context, f *flow.Flow) error {
		_, err := flow.AtLeastOnce(ctx, f, "send", func(context.Context, flow.Attempt) (int, error) { return 0, errors.New("down") })
		return err
	}, worker.MaxAttempts(2)), "order")
	run.Advance(time.Hour)
	s.wantState(run.ID, "dead exhausted")
}

func TestOutsideStepsHoldNoShareOfThePool(t *testing.T) {
	s := newShop(t)
	flows := 3 * int(s.pool.Config().MaxConns)
	var inside sync.WaitGroup
	inside.Add(flows)
	for range flows {
		s.enqueue()
	}
	s.drain(handler(func(ctx context.Context, f *flow.Flow) error {
		_, _ = flow.AtLeastOnce(ctx, f, "meet", func(context.Context, flow.Attempt) (int, error) {
			inside.Done()
			inside.Wait()
			return 0, nil
		})
		// Each step also needs the connection that is left for that.
		_, err := flow.Step(ctx, f, "write", func(ctx context.Context, tx pgx.Tx) (int, error) {
			return 0, cmp.Or(enter(ctx, tx, "x"), s.pool.Ping(ctx))
		})
		return err
	}))
	s.want(fmt.Sprint(flows), `SELECT count(*) FROM ledger`)
}

func TestALegThatHasLostItsLeaseCommitsNothing(t *testing.T) {
	endings := map[string]body{
		"at its end":  func(context.Context, *flow.Flow) error { return nil },
		"at its wait": func(ctx context.Context, f *flow.Flow) error { return call(ctx, f, "child") },
		"at an outside step": func(ctx context.Context, f *flow.Flow) error {
			_, err := flow.AtLeastOnce(ctx, f, "send", func(context.Context, flow.Attempt) (int, error) { return 0, nil })
			return err
		},
	}
	for name, ending := range endings {
		t.Run(name, func(t *testing.T) {
			s := newShop(t)
			var once sync.Once
			run := s.start(func(ctx context.Context, f *flow.Flow) error {
				entry := "fresh"
				once.Do(func() {
					entry = "stale"
					testdb.Exec(t, s.pool, `UPDATE stint.jobs SET _lease_token = NULL, leased_until = NULL, worker_id = NULL, run_at = now() + '1 h'`)
				})
				return cmp.Or(write(ctx, f, entry), ending(ctx, f))
			})
			s.wantLedger("")
			run.Advance(time.Hour)
			s.wantState(run.ID, "succeeded")
			s.want("fresh", `SELECT entry FROM ledger WHERE entry <> 'child'`)
		})
	}
}

func TestMisuseNamesTheStepAndTheFixAndUndoesNothing(t *testing.T) {
	big := func(ctx context.Context, f *flow.Flow, name string, size int) error {
		_, err := flow.Step(ctx, f, name, func(context.Context, pgx.Tx) (string, error) { return strings.Repeat("x", size), nil })
		return err
	}
	repeat := func(step func(ctx context.Context, f *flow.Flow, name string) error) body {
		return func(ctx context.Context, f *flow.Flow) (err error) {
			for i := 0; err == nil; i++ {
				err = step(ctx, f, fmt.Sprint("n", i))
			}
			return err
		}
	}
	for want, misuse := range map[string]body{
		`"first": the name is used twice`:        func(ctx context.Context, f *flow.Flow) error { return write(ctx, f, "first") },
		`"": its name must be 1 to 128 bytes`:    func(ctx context.Context, f *flow.Flow) error { return write(ctx, f, "") },
		`"big": its result cannot be stored`:     func(ctx context.Context, f *flow.Flow) error { return big(ctx, f, "big", 2<<20) },
		`"n16": the flow has more than 16 MiB`:   repeat(func(ctx context.Context, f *flow.Flow, n string) error { return big(ctx, f, n, 1_000_000) }),
		`"n9998": the flow has more than 10,000`: repeat(func(ctx context.Context, f *flow.Flow, n string) error { return big(ctx, f, n, 0) }),
		`"n999": the flow has more than 1,000 waits; have it enqueue a successor`: repeat(
			func(ctx context.Context, f *flow.Flow, n string) error { return flow.Sleep(ctx, f, n, 0) }),
		`"x": a step of the kind step takes no option "Regardless"`: func(ctx context.Context, f *flow.Flow) error {
			return write(ctx, f, "x", flow.Regardless())
		},
		`"inner": it was called inside another step`: func(ctx context.Context, f *flow.Flow) error {
			_, err := flow.Step(ctx, f, "outer", func(context.Context, pgx.Tx) (bool, error) { return write(ctx, f, "inner") == nil, nil })
			return err
		},
		`"x": it was called from a second goroutine`: func(ctx context.Context, f *flow.Flow) error {
			done := make(chan error)
			go func() { done <- write(ctx, f, "x") }()
			return <-done
		},
		`"nobody": no child was started`: func(ctx context.Context, f *flow.Flow) error {
			_, err := flow.Result[int](ctx, f, "nobody")
			return err
		},
		`"x": its child has a debounce key`: func(ctx context.Context, f *flow.Flow) error {
			return call(ctx, f, "x", flow.With(jobs.DebounceKey("k")))
		},
		`"x": its child would wait for its own flow`: func(ctx context.Context, f *flow.Flow) error {
			return call(ctx, f, "x", flow.With(jobs.After(1)))
		},
		`has its child's key; leave the key out`: func(ctx context.Context, f *flow.Flow) error {
			_, err := flow.CallMany[int](ctx, f, "x", works, []string{"a", "b"}, flow.With(jobs.UniqueKey("k")))
			return err
		},
	} {
		t.Run(want, func(t *testing.T) {
			s := newShop(t)
			run := stinttest.StartFlow(t, s.pool, handler(func(ctx context.Context, f *flow.Flow) error {
				if err := cmp.Or(write(ctx, f, "first", undo("first")), call(ctx, f, "second")); err != nil {
					return err
				}
				_ = misuse(ctx, f)
				return nil
			}), "order", helpers()...)
			s.wantState(run.ID, "dead misuse")
			s.wantLedger("first, second")
			if got := run.Info().LastError; !strings.Contains(got, want) {
				t.Errorf("the error is %s", got)
			}
		})
	}
}

func TestAResultThatNoLongerDecodesCanBeRepaired(t *testing.T) {
	s := newShop(t)
	id := s.enqueue()
	s.drain(handler(func(ctx context.Context, f *flow.Flow) error {
		return cmp.Or(write(ctx, f, "price"), await(ctx, f, "go", 0))
	}))
	s.must(jobs.Signal(t.Context(), s.pool, id, "go", nil))
	newer := handler(func(ctx context.Context, f *flow.Flow) error {
		cents, _ := flow.Step(ctx, f, "price", func(context.Context, pgx.Tx) (int, error) { return 0, nil })
		return write(ctx, f, fmt.Sprint(cents))
	})
	s.drain(newer)
	s.wantState(id, "dead undecodable")

	if err := jobs.RepairStep(t.Context(), s.pool, id, "prize", 1); !errors.Is(err, jobs.ErrNotFound) {
		t.Errorf("repairing a step that is not there: %v", err)
	}
	s.must(jobs.RepairStep(t.Context(), s.pool, id, "price", 999, jobs.Note("in cents")))
	s.must(jobs.Replay(t.Context(), s.pool, id))
	s.drain(newer)
	s.wantLedger("price, 999")
	s.want(`in cents {"step": "price", "old_payload": "price"}`, `SELECT note || ' ' || details::text FROM stint.audit_log WHERE action = 'repair_step'`)
}

func TestStepsMayBeAddedRemovedAndReorderedUnderWaitingFlows(t *testing.T) {
	s := newShop(t)
	version := func(names ...string) worker.Handler {
		return handler(func(ctx context.Context, f *flow.Flow) (err error) {
			for _, name := range names {
				if strings.HasPrefix(name, "wait") {
					err = await(ctx, f, name, 0)
				} else {
					err = write(ctx, f, name)
				}
			}
			return err
		})
	}
	older, newer := version("a", "b", "wait1", "c", "wait2", "d"), version("b", "new", "wait2", "d", "a", "wait1")
	for range 100 {
		s.enqueue()
	}
	s.drain(older)
	s.serve(older)
	s.serve(newer)
	for _, name := range []string{"wait1", "wait2"} {
		s.want("sent", `SELECT DISTINCT stint.signal(id, $1) FROM generate_series(1, 100) AS id`, name)
	}
	testdb.Await(t, s.pool, `SELECT count(*) = 100 FROM stint.finished_jobs WHERE state = 'succeeded'`)
	s.want("", `SELECT entry FROM ledger GROUP BY flow, entry HAVING count(*) > 1`)
	s.want("a 100, b 100, d 100", `SELECT entry || ' ' || count(*) FROM ledger WHERE entry IN ('a', 'b', 'd') GROUP BY entry ORDER BY 1`)
}

func TestRescheduleFreesAFlowWhoseWaitIsGoneFromItsCode(t *testing.T) {
	s := newShop(t)
	id := s.enqueue()
	s.drain(handler(func(ctx context.Context, f *flow.Flow) error { return await(ctx, f, "never", 0) }))
	s.want("rescheduled", `SELECT stint.reschedule($1, now())`, id)
	s.drain(handler(func(ctx context.Context, f *flow.Flow) error { return write(ctx, f, "on") }))
	s.wantLedger("on")
}

func TestAWaitingFlowKeepsItsTurnAndIsNotDebounced(t *testing.T) {
	s := newShop(t)
	h := flow.Handler(orders, func(ctx context.Context, f *flow.Flow, job *worker.Job[string]) error {
		return cmp.Or(write(ctx, f, fmt.Sprint("in ", job.ID)), await(ctx, f, "go", 0), write(ctx, f, fmt.Sprint("out ", job.ID)))
	})
	first := s.enqueue(jobs.OrderingKey("k"), jobs.DebounceKey("k"))
	s.drain(h)
	second := s.enqueue(jobs.OrderingKey("k"), jobs.DebounceKey("k"))
	s.must(jobs.Signal(t.Context(), s.pool, second, "go", nil))
	s.drain(h)
	s.wantLedger("in 1")
	s.must(jobs.Signal(t.Context(), s.pool, first, "go", nil))
	s.drain(h)
	s.wantLedger("in 1, out 1, in 2, out 2")
}

func TestRetentionAndEraseCoverStepsAndSignals(t *testing.T) {
	s := newShop(t)
	run := s.start(func(ctx context.Context, f *flow.Flow) error {
		_, err := flow.Call[string](ctx, f, "child", works, "secret", undo("secret"))
		return cmp.Or(err, await(ctx, f, "go", 0))
	})
	run.Signal("unread", "secret")
	run.Signal("go", "secret")
	const kept = `SELECT r FROM (SELECT s::text FROM stint._steps AS s UNION ALL SELECT g::text FROM stint._signals AS g
		UNION ALL SELECT c::text FROM stint._children AS c) AS k (r)`
	s.want("4", `SELECT count(*) FROM (`+kept+`) AS k WHERE r LIKE '%secret%'`)
	s.must(jobs.Erase(t.Context(), s.pool, run.ID))
	s.want("", kept+` WHERE r LIKE '%secret%'`)
	run.Advance(25 * time.Hour)
	s.want("", kept)
}

func TestAFlowThatHasBegunKeepsItsTurnThroughAMove(t *testing.T) {
	s := newShop(t)
	testdb.Exec(t, s.pool, `SELECT stint.enqueue('sends', '"older"', ordering_key => 'k')`)
	id := s.enqueue(jobs.OrderingKey("k"))
	fn := func(ctx context.Context, f *flow.Flow, job *worker.Job[string]) error {
		return cmp.Or(write(ctx, f, "in "+job.Payload), call(ctx, f, "child"), write(ctx, f, "out "+job.Payload))
	}
	s.drain(flow.Handler(orders, fn))
	s.drain(helpers()...)
	s.wantState(id, "ready")
	testdb.Exec(t, s.pool, `SELECT stint.move_queue('orders', 'sends', force => true)`)
	s.drain(append(helpers(), flow.Handler(sends, fn))...)
	s.wantLedger("in order, child, out order, in older, child, out older")
}
