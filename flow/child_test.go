package flow_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/stintq/stint/flow"
	"github.com/stintq/stint/inspect"
	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/stinttest"
	"github.com/stintq/stint/worker"
)

func (s *shop) wantHeld(want string) {
	s.Helper()
	findings, err := inspect.Doctor(s.Context(), s.pool)
	s.must(err)
	got := ""
	for _, f := range findings.Findings {
		if f.Check == "held_flow" {
			got = f.Evidence
		}
	}
	if got != want {
		s.Fatalf("doctor says %q, want %q", got, want)
	}
}

func TestADeadChildHoldsItsFlowForAPerson(t *testing.T) {
	for action, want := range map[string]string{
		`stint.replay($1, '"mended"')`:   "mended, did mended",
		`stint.resolve($1, '"by hand"')`: "by hand",
		`stint.discard($1)`:              "cancelled",
	} {
		t.Run(action, func(t *testing.T) {
			s := newShop(t)
			run := s.start(func(ctx context.Context, f *flow.Flow) error {
				result, err := flow.Call[string](ctx, f, "charge", works, "broken")
				if errors.Is(err, jobs.ErrCancelled) {
					result = "cancelled"
				}
				return write(ctx, f, result)
			})
			s.wantState(run.ID, "waiting")
			s.wantHeld("Dead job 2 holds flow 1.")
			testdb.Exec(t, s.pool, `SELECT `+action, s.deadIn("works"))
			run.Run()
			s.wantLedger(want)
			s.wantHeld("")
		})
	}
}

func TestAChildsAnswerNeverChanges(t *testing.T) {
	s := newShop(t)
	var answers []string
	run := s.start(func(ctx context.Context, f *flow.Flow) error {
		_, err := flow.Call[string](ctx, f, "pay", sends, "x", flow.Regardless())
		if dead, ok := errors.AsType[*jobs.DeadError](err); ok {
			answers = append(answers, string(dead.Reason))
		} else if !errors.Is(err, flow.ErrWaiting) {
			answers = append(answers, fmt.Sprint(err))
		}
		return await(ctx, f, "go", 0)
	}, worker.AtMostOnce(sends, func(context.Context, *worker.Job[string]) error { return errors.New("no answer") }))
	s.must(jobs.Resolve(t.Context(), s.pool, s.deadIn("sends"), "paid"))
	run.Signal("go", nil)
	if got := fmt.Sprint(answers); got != "[outcome_unknown outcome_unknown]" {
		t.Errorf("the flow was told %s", got)
	}
}

func TestAReplayThatIsUnderWayKeepsARefusalFromTheFlow(t *testing.T) {
	s := newShop(t)
	id, h := s.enqueue(), handler(func(ctx context.Context, f *flow.Flow) error { return call(ctx, f, "declined") })
	s.drain(h)
	s.drain(helpers()...)
	replay := testdb.Begin(t, s.pool)
	s.must(jobs.Replay(t.Context(), replay, s.deadIn("works"), jobs.NewPayload("another card")))
	s.drain(h)
	s.wantState(id, "waiting")
	s.must(replay.Commit(t.Context()))
	s.drain(append(helpers(), h)...)
	s.wantState(id, "succeeded")
}

func TestParallelChildrenKeepTheirNamesInAnyOrderOfFinishing(t *testing.T) {
	s := newShop(t)
	run := s.start(func(ctx context.Context, f *flow.Flow) error {
		var children []flow.Child
		for i, name := range []string{"a", "b", "c"} {
			child, _ := flow.Start(ctx, f, name, works, name, flow.With(jobs.Delay(time.Duration([]int{2, 3, 1}[i])*time.Hour)))
			children = append(children, child)
		}
		winner, _ := flow.First(ctx, f, "fastest", 0, children[0], children[1], children[2], flow.Signal("stop"))
		all := []string{fmt.Sprint(winner.Candidate)}
		for _, child := range children {
			result, _ := flow.Result[string](ctx, f, child)
			all = append(all, result)
		}
		return write(ctx, f, strings.Join(all, "/"))
	})
	for range 3 {
		run.Advance(time.Hour)
	}
	s.wantLedger("c, a, b, c/did a/did b/did c")
}

func TestCallManyGivesEveryAnswerInOrder(t *testing.T) {
	s := newShop(t)
	payloads := make([]string, 1200)
	for i := range payloads {
		payloads[i] = fmt.Sprint(i)
	}
	payloads[1100], payloads[7] = "declined late", "declined"
	var got []string
	run := s.start(func(ctx context.Context, f *flow.Flow) error {
		if _, err := flow.CallMany[string](ctx, f, "none", works, nil); err != nil {
			return err
		}
		results, err := flow.CallMany[string](ctx, f, "all", works, payloads)
		for result, err := range results.All(ctx) {
			got = append(got, result+map[bool]string{true: "failed"}[err != nil])
		}
		return err
	})
	if len(got) != 1200 || got[7] != "failed" || got[1100] != "failed" || got[0] != "did 0" || got[1199] != "did 1199" {
		t.Fatalf("got %d answers: %.200v", len(got), got)
	}
	testdb.Exec(t, s.pool, `UPDATE stint.dead_letters SET reason = 'undecodable' WHERE id = $1`, run.ID)
	s.want("no_result", `SELECT stint.repair_step($1, 'none', '[]')`, run.ID)
	testdb.Exec(t, s.pool, `UPDATE stint.dead_letters SET reason = 'undone' WHERE id = $1`, run.ID)
	if info := run.Info(); info.Reason != jobs.ReasonUndone || !strings.Contains(info.LastError, "job 9 ") {
		t.Errorf("the flow is %s: %s", info.Reason, info.LastError)
	}
}

func TestTheLastTwoChildrenMayFinishAtOnce(t *testing.T) {
	s := newShop(t)
	id, h := s.enqueue(), handler(func(ctx context.Context, f *flow.Flow) error {
		_, err := flow.CallMany[string](ctx, f, "both", works, []string{"a", "b"})
		return cmp.Or(err, write(ctx, f, "on"))
	})
	s.drain(h)
	one, two := testdb.Begin(t, s.pool), testdb.Begin(t, s.pool)
	children := testdb.Lease(t, s.pool, "works")
	const acknowledge = `SELECT stint._acknowledge(id, _lease_token, 'w', 0, NULL) FROM stint.jobs WHERE id = $1`
	testdb.Exec(t, one, acknowledge, children[0])
	testdb.Exec(t, two, acknowledge, children[1])
	s.must(cmp.Or(one.Commit(t.Context()), two.Commit(t.Context())))
	s.drain(h)
	s.wantState(id, "succeeded")
	s.wantLedger("on")
}

func TestChildrenInheritAndOutliveTheirFlow(t *testing.T) {
	s := newShop(t)
	id := s.enqueue(jobs.Tenant("acme"), jobs.CorrelationID("req-1"))
	s.drain(handler(func(ctx context.Context, f *flow.Flow) error {
		_, err := flow.Start(ctx, f, "mail", works, "mail")
		return err
	}))
	s.wantState(id, "succeeded")
	s.drain(helpers()...)
	s.want("succeeded acme req-1", `SELECT concat_ws(' ', state, tenant, correlation_id) FROM stint.all_jobs WHERE queue = 'works'`)
}

func TestAChildMayNotQueueBehindItsFlow(t *testing.T) {
	s := newShop(t)
	id := s.enqueue(jobs.OrderingKey("k"))
	s.drain(handler(func(ctx context.Context, f *flow.Flow) error {
		_, err := flow.Call[int](ctx, f, "again", orders, "x", flow.With(jobs.OrderingKey("k")))
		return err
	}))
	s.wantState(id, "dead misuse")
}

func TestAnErasedResultIsNotTakenForAnEmptyOne(t *testing.T) {
	s := newShop(t)
	run := s.start(func(ctx context.Context, f *flow.Flow) error {
		return cmp.Or(call(ctx, f, "child"), await(ctx, f, "go", 0))
	})
	s.must(jobs.Erase(t.Context(), s.pool, run.Steps()[0].ChildID))
	run.Signal("go", nil)
	s.wantState(run.ID, "dead undecodable")
}

func TestAChildsErrorStaysOutOfItsFlowsLog(t *testing.T) {
	s := newShop(t)
	var log strings.Builder
	id := s.enqueue()
	w, err := worker.New(s.pool, worker.Config{Logger: new(zerolog.New(zerolog.SyncWriter(&log)))},
		handler(func(ctx context.Context, f *flow.Flow) error {
			_, err := flow.Call[int](ctx, f, "mail", sends, "someone@example.com")
			return err
		}),
		stinttest.StandIn(sends, func(to string) (int, error) { return 0, worker.Permanent(errors.New("no such mailbox: " + to)) }))
	s.must(cmp.Or(err, w.Drain(t.Context())))
	s.want("t", `SELECT last_error LIKE '%someone@example.com' FROM stint.dead_letters WHERE id = $1`, id)
	if text := log.String(); strings.Contains(text, "someone") || !strings.Contains(text, "undone") {
		t.Errorf("the log is %s", text)
	}
}
