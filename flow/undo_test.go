package flow_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/flow"
	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/stinttest"
	"github.com/stintq/stint/worker"
)

// saga reserves and charges, and then goes on with rest.
func saga(rest body) body {
	return func(ctx context.Context, f *flow.Flow) error {
		return cmp.Or(write(ctx, f, "reserve", undo("reserve")), call(ctx, f, "charge", undo("charge")), rest(ctx, f))
	}
}

const allUndone = "reserve, charge, undo charge, undo reserve"

func TestARefusalUndoesEveryEarlierStepOnce(t *testing.T) {
	s := newShop(t)
	run := s.start(saga(func(ctx context.Context, f *flow.Flow) error {
		return cmp.Or(call(ctx, f, "declined", undo("shipping")), write(ctx, f, "rolled back", undo("nothing")))
	}))
	s.wantLedger(allUndone)
	s.wantState(run.ID, "dead undone")
	s.want("succeeded, succeeded, skipped", `SELECT undo_state FROM stint.steps ORDER BY seq`)
	s.want("not_dead, undone, undone, too_late", `VALUES (stint.replay($2)), (stint.replay($1)), (stint.resolve($1)), (stint.signal($1, 'x'))`,
		run.ID, run.Steps()[2].ChildID)
	if err := jobs.Replay(t.Context(), s.pool, run.ID, jobs.Force()); !errors.Is(err, jobs.ErrInvalid) {
		t.Errorf("a forced replay: %v", err)
	}
	s.must(jobs.Discard(t.Context(), s.pool, run.ID))
	run.Run()
	s.wantLedger(allUndone)
	s.wantState(run.ID, "discarded")
}

func TestEveryEndingButSuccessUndoes(t *testing.T) {
	for _, c := range []struct {
		name, act, want string
		err             error
	}{
		{"cancel", `SELECT stint.cancel(1), stint.cancel(1)`, "cancelled", nil},
		{"bulk cancel", `SELECT stint.continue_bulk(stint.plan_bulk('cancel', '{"queue": "orders"}'))`, "cancelled", nil},
		{"expiry", ``, "expired", nil},
		{"Permanent", `SELECT stint.signal(1, 'go')`, "dead undone", worker.Permanent(errors.New("no"))},
		{"ErrTimeout", `SELECT stint.signal(1, 'go')`, "dead undone", flow.ErrTimeout},
		{"Discard", `SELECT stint.signal(1, 'go')`, "discarded", worker.Discard(flow.ErrTimeout)},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newShop(t)
			handlers := append(helpers(), handler(saga(func(ctx context.Context, f *flow.Flow) error {
				_, _ = flow.Start(ctx, f, "later", works, "later", flow.With(jobs.Delay(9*time.Hour)), undo("later"))
				return cmp.Or(await(ctx, f, "go", 0), c.err)
			})))
			id := s.enqueue(jobs.ExpiresIn(time.Hour), jobs.UniqueKey("k"))
			s.drain(handlers...)
			if c.act == "" {
				stinttest.Advance(t, s.pool, time.Hour)
			} else {
				testdb.Exec(t, s.pool, c.act)
			}
			// With no worker for its undo jobs it stays, and keeps its key.
			s.drain(handlers[2])
			stinttest.Advance(t, s.pool, 2*time.Hour)
			s.wantState(id, "waiting")
			s.want("1", `SELECT job_id FROM stint._unique_keys`)
			s.drain(handlers...)
			s.wantState(id, c.want)
			s.wantLedger(allUndone)
			s.want("cancelled", `SELECT state FROM stint.all_jobs WHERE payload = '"later"'`)
			s.want("", `SELECT job_id FROM stint._unique_keys`)
		})
	}
}

func TestABugUndoesNothingUntilAPersonGivesUp(t *testing.T) {
	for _, giveUp := range []string{`stint.discard($1)`, `stint.erase($1)`} {
		t.Run(giveUp, func(t *testing.T) {
			s := newShop(t)
			run := s.start(saga(func(context.Context, *flow.Flow) error { return errors.New("a bug") }))
			s.wantState(run.ID, "dead exhausted")
			s.wantLedger("reserve, charge")
			testdb.Exec(t, s.pool, `SELECT `+giveUp, run.ID)
			run.Run()
			s.wantLedger(allUndone)
			s.wantState(run.ID, "discarded")
		})
	}
}

func TestAnUndoThatDiesHoldsTheRest(t *testing.T) {
	s := newShop(t)
	run := s.start(saga(func(ctx context.Context, f *flow.Flow) error {
		return cmp.Or(write(ctx, f, "pack", undo("declined")), await(ctx, f, "go", time.Hour))
	}))
	run.Advance(time.Hour)
	s.wantLedger("reserve, charge, pack")
	s.wantHeld("Dead job 3 holds the undo of flow 1.")
	s.must(jobs.Replay(t.Context(), s.pool, 3, jobs.NewPayload("unpack")))
	run.Run()
	s.wantLedger("reserve, charge, pack, unpack, undo charge, undo reserve")
	s.wantState(run.ID, "dead undone")
}

func TestAnUndoWaitsForAChildInMidSend(t *testing.T) {
	for _, c := range []struct {
		sent         bool
		person, want string
	}{
		{true, "", "undo pay, "},
		{false, `stint.resolve($1)`, "undo pay, "},
		{false, `stint.discard($1, force => true)`, ""},
	} {
		t.Run(c.person, func(t *testing.T) {
			s := newShop(t)
			id, sending, answer := s.enqueue(), make(chan struct{}), make(chan error)
			s.serve(append(helpers(), handler(saga(func(ctx context.Context, f *flow.Flow) error {
				_, err := flow.Call[string](ctx, f, "pay", sends, "x", undo("pay"))
				return err
			})), worker.AtMostOnce(sends, func(ctx context.Context, _ *worker.Job[string]) error {
				close(sending)
				<-ctx.Done()
				return <-answer
			}))...)
			<-sending
			s.want("requested", `SELECT stint.cancel($1)`, id)
			if c.sent {
				answer <- nil
			} else {
				answer <- errors.New("cut off")
				testdb.Await(t, s.pool, `SELECT EXISTS (TABLE stint.dead_letters) AND NOT EXISTS (TABLE stint._wait_notes)`)
				s.wantLedger("reserve, charge")
				s.wantHeld("Dead job 3 holds the undo of flow 1.")
				testdb.Exec(t, s.pool, `SELECT `+c.person, s.deadIn("sends"))
			}
			s.awaitState(id, "cancelled")
			s.wantLedger("reserve, charge, " + c.want + "undo charge, undo reserve")
		})
	}
}

func TestAChildFlowUndoesItselfFirst(t *testing.T) {
	for _, inner := range []string{"declined", "broken"} {
		t.Run(inner, func(t *testing.T) {
			s := newShop(t)
			run := s.start(saga(func(ctx context.Context, f *flow.Flow) error {
				_, err := flow.Call[string](ctx, f, "ship", sends, "x", undo("ship"))
				return err
			}), flow.Handler(sends, func(ctx context.Context, f *flow.Flow, _ *worker.Job[string]) error {
				return cmp.Or(write(ctx, f, "pack", undo("pack")), call(ctx, f, inner))
			}))
			if inner == "broken" {
				run.Cancel()
			}
			s.wantLedger("reserve, charge, pack, undo pack, undo charge, undo reserve")
			s.want("", `SELECT id FROM stint.all_jobs WHERE id > 1 AND (finished_at IS NULL OR state = 'dead')`)
		})
	}
}

func TestAnUndoJobReadsItsStepsResult(t *testing.T) {
	s := newShop(t)
	stinttest.StartFlow(t, s.pool, handler(func(ctx context.Context, f *flow.Flow) error {
		_ = call(ctx, f, "charge", undo("charge"))
		_, err := flow.AtLeastOnce(ctx, f, "book", func(context.Context, flow.Attempt) (string, error) {
			return "", worker.Permanent(errors.New("cut off"))
		}, undo("book"))
		return err
	}), "order", helpers()[0], worker.Transactional(undos, func(ctx context.Context, tx pgx.Tx, job *worker.Job[string]) error {
		result, ok, err := flow.Undone[string](ctx, tx, job.ID)
		return cmp.Or(err, enter(ctx, tx, fmt.Sprintf("%s %q %v", job.Payload, result, ok)))
	}))
	s.wantLedger(`charge, undo book "" false, undo charge "did charge" true`)
}

func TestAFlowKeepsItsKeyWhileItHasLeftAnEffect(t *testing.T) {
	for want, options := range map[bool][]flow.Option{true: nil, false: {undo("credit")}} {
		t.Run(fmt.Sprint(want), func(t *testing.T) {
			s := newShop(t)
			testdb.Exec(t, s.pool, `SELECT stint.configure_queue('orders', '{"on_dead": "alerts"}')`)
			id := s.enqueue(jobs.IdempotencyKey("k"))
			handlers := append(helpers(), handler(func(ctx context.Context, f *flow.Flow) error {
				return cmp.Or(write(ctx, f, "credit", options...), call(ctx, f, "declined"))
			}))
			s.drain(handlers...)
			s.want(fmt.Sprint(want), `SELECT payload ->> 'may_have_had_effect' FROM stint.jobs WHERE queue = 'alerts'`)
			s.must(jobs.Discard(t.Context(), s.pool, id))
			if kept := s.enqueue(jobs.IdempotencyKey("k")) == id; kept != want {
				t.Errorf("the key was kept: %v", kept)
			}
		})
	}
}

func TestBulkActionsOnATenantLetItsRefundsRun(t *testing.T) {
	for _, action := range []jobs.BulkAction{jobs.BulkCancel, jobs.BulkErase} {
		t.Run(string(action), func(t *testing.T) {
			s := newShop(t)
			h := handler(saga(func(ctx context.Context, f *flow.Flow) error { return await(ctx, f, "go", 0) }))
			first, second := s.enqueue(jobs.Tenant("acme")), s.enqueue(jobs.Tenant("acme"))
			s.drain(helpers()[0], h)
			s.want("requested", `SELECT stint.cancel($1)`, first)
			s.drain(h)
			plan, err := jobs.PlanBulk(t.Context(), s.pool, action, jobs.Filter{Tenant: "acme"})
			s.must(err)
			testdb.Exec(t, s.pool, `SELECT stint.continue_bulk($1)`, plan.ID)

			s.serve(h, worker.Transactional(undos, func(ctx context.Context, tx pgx.Tx, job *worker.Job[string]) error {
				result, _, err := flow.Undone[string](ctx, tx, job.ID)
				return cmp.Or(err, enter(ctx, tx, "undo "+result))
			}))
			s.must(plan.Run(t.Context(), s.pool, jobs.Bulk{}))
			testdb.Await(t, s.pool, `SELECT NOT EXISTS (TABLE stint._live_jobs)`)
			for _, id := range []int64{first, second} {
				s.want("reserve, charge, undo did charge, undo reserve", `SELECT entry FROM ledger WHERE flow = $1 ORDER BY n`, fmt.Sprint(id))
			}
			if action == jobs.BulkErase {
				s.want("0", `SELECT count(*) + $1 FROM stint.all_jobs`, plan.Missed)
			}
		})
	}
}

func TestAChildThatTurnsOutToHaveBeenSentIsUndone(t *testing.T) {
	s := newShop(t)
	run := s.start(func(ctx context.Context, f *flow.Flow) error {
		_, err := flow.Call[string](ctx, f, "pay", sends, "x", undo("pay"))
		return err
	}, worker.AtMostOnce(sends, func(context.Context, *worker.Job[string]) error { return errors.New("no answer") }))
	run.Cancel()
	s.want("dead", `SELECT stint._unrecorded_late($1, '{"error": "OnSuccess failed"}')`, s.deadIn("sends"))
	run.Run()
	s.wantLedger("undo pay")
}
