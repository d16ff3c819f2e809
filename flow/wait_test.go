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

// listen enters each signal named "go" in the ledger, until none comes for an hour.
func listen(ctx context.Context, f *flow.Flow) error {
	for i := 0; ; i++ {
		text, err := flow.Await[string](ctx, f, fmt.Sprint("go ", i), time.Hour, flow.Named("go"))
		if errors.Is(err, flow.ErrTimeout) {
			return write(ctx, f, "silence")
		}
		if err := write(ctx, f, text); err != nil {
			return err
		}
	}
}

func TestEachSignalIsReceivedOnceAndInOrder(t *testing.T) {
	s := newShop(t)
	id := s.enqueue()
	s.want("sent, sent, duplicate, sent, not_found", `VALUES (stint.signal($1, 'go', '"early"', 'k')), (stint.signal($1, 'other')),
		(stint.signal($1, 'go', '"again"', 'k')), (stint.signal($1, 'go', '"second"')), (stint.signal(99, 'go'))`, id)
	undone := testdb.Begin(t, s.pool)
	s.must(jobs.Signal(t.Context(), undone, id, "go", "rolled back"))
	s.must(undone.Rollback(t.Context()))
	s.drain(handler(listen))
	stinttest.Advance(t, s.pool, time.Hour)
	s.must(jobs.Signal(t.Context(), s.pool, id, "go", "after the deadline"))
	s.drain(handler(listen))
	s.wantLedger("early, second, silence")

	if err := jobs.Signal(t.Context(), s.pool, id, "go", nil); !errors.Is(err, jobs.ErrTooLate) {
		t.Errorf("a signal to a flow that has ended: %v", err)
	}
	s.want("duplicate", `SELECT stint.signal($1, 'go', NULL, 'k')`, id)
}

// The signal commits, and its note is used up, after the leg has looked for signals and before the leg commits.
func TestASignalDuringTheLegThatAwaitsItIsNotMissed(t *testing.T) {
	s := newShop(t)
	testdb.Exec(t, s.pool, `CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
		CREATE CONSTRAINT TRIGGER gate AFTER INSERT ON ledger INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION gate()`)
	gate := testdb.Begin(t, s.pool)
	testdb.Exec(t, gate, `SELECT pg_advisory_xact_lock(1)`)
	id := s.enqueue()
	s.serve(handler(func(ctx context.Context, f *flow.Flow) error {
		return cmp.Or(write(ctx, f, "a"), await(ctx, f, "go", 0))
	}))
	testdb.AwaitBlocked(t, s.pool)
	s.must(jobs.Signal(t.Context(), s.pool, id, "go", nil))
	testdb.Await(t, s.pool, `SELECT NOT EXISTS (TABLE stint._wait_notes)`)
	s.must(gate.Commit(t.Context()))
	s.awaitState(id, "succeeded")
}

func TestASignalSentInTimeWinsThoughItCommitsLate(t *testing.T) {
	for _, earlier := range []int{0, 100} {
		for _, commits := range []bool{true, false} {
			t.Run(fmt.Sprint(earlier, commits), func(t *testing.T) {
				s := newShop(t)
				passes := make(chan struct{}, 1000)
				h := handler(func(ctx context.Context, f *flow.Flow) error {
					passes <- struct{}{}
					return await(ctx, f, "go", time.Hour)
				})
				id := s.enqueue()
				s.drain(h)
				sender := testdb.Begin(t, s.pool)
				testdb.Exec(t, sender, `SELECT stint.signal(1000 + n, 'go') FROM generate_series(1, $1::int) AS n`, earlier)
				s.must(jobs.Signal(t.Context(), sender, id, "go", nil))
				testdb.Exec(t, s.pool, `UPDATE stint._steps SET deadline = now(); UPDATE stint._wait_notes SET due_at = now()`)
				s.drain(h)
				if s.wantState(id, "waiting"); len(passes) < 2 {
					t.Fatal("the flow did not wake at its deadline")
				}
				end, want := pgx.Tx.Commit, "succeeded"
				if !commits {
					end, want = pgx.Tx.Rollback, "dead undone"
				}
				s.must(end(sender, t.Context()))
				s.serve(h)
				s.awaitState(id, want)
			})
		}
	}
}

func TestFirstReceivesOnlyItsWinner(t *testing.T) {
	s := newShop(t)
	run := s.start(func(ctx context.Context, f *flow.Flow) error {
		held, _ := flow.Start(ctx, f, "held", works, "broken")
		_ = await(ctx, f, "ready", 0)
		for i := range 3 {
			winner, err := flow.First(ctx, f, fmt.Sprint(i), time.Hour, held, flow.Signal("yes"), flow.Signal("no"))
			text := "nothing"
			if err == nil {
				_ = winner.Payload(&text)
			}
			_ = write(ctx, f, fmt.Sprint(winner.Candidate == flow.Signal("no"), " ", text))
		}
		return nil
	})
	run.Signal("no", "veto")
	run.Signal("yes", "fine")
	run.Signal("ready", nil)
	run.Advance(time.Hour)
	s.wantLedger("true veto, false fine, false nothing")
}

func TestUnreadSignalsAreBounded(t *testing.T) {
	s := newShop(t)
	id := s.enqueue()
	s.want("sent", `SELECT DISTINCT stint.signal($1, 'go') FROM generate_series(1, 1000)`, id)
	if err := jobs.Signal(t.Context(), s.pool, id, "go", nil); !errors.Is(err, jobs.ErrQueueFull) {
		t.Errorf("the 1,001st: %v", err)
	}
}

func TestAFlowTakesNoIsolationLevel(t *testing.T) {
	s := newShop(t)
	if _, err := worker.New(s.pool, worker.Config{}, handler(listen, worker.Isolation(pgx.Serializable))); !errors.Is(err, jobs.ErrInvalid) {
		t.Errorf("got %v", err)
	}
}
