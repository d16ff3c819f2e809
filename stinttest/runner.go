package stinttest

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/engine/conn"
	"github.com/stintq/stint/internal/engine/execute"
	"github.com/stintq/stint/internal/engine/job"
	"github.com/stintq/stint/internal/engine/settle"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

// A runner calls a handler as a worker does, and keeps the outcomes in place of the queue's tables.
// It stands in for the worker's slots.
type runner struct {
	executor *execute.Executor
	changed  conn.Signal

	mu       sync.Mutex
	outcomes map[int64]*Outcome
	endings  map[*job.Attempt]job.Ending
}

func newRunner(t testing.TB, pool *pgxpool.Pool, h *execute.Handler) *runner {
	r := &runner{changed: conn.NewSignal(), outcomes: map[int64]*Outcome{}, endings: map[*job.Attempt]job.Ending{}}
	r.executor = execute.New(execute.Config{
		Handlers: []*execute.Handler{h}, Pool: pool, Own: pool, Last: checkSameTx, Unstored: true,
		BaseCtx: context.WithoutCancel(t.Context()), HooksCtx: t.Context(),
		Slots: r, SaveCheckpoint: r.checkpoint, Report: func(job.EventKind, job.Ending) {}, OnReady: func() {},
		SaveReport: func(context.Context, db.ReportParams) error { return nil },
		Log:        zerolog.New(t.Output()).Level(zerolog.InfoLevel),
	})
	return r
}

// checkSameTx stands in for the acknowledgement. Like it, it fails in any other transaction.
func checkSameTx(_ *execute.Task, xid string, _ time.Time) execute.Statement {
	return execute.Statement{SQL: `SELECT 1 / ` + execute.SameTx + `::integer`, Args: []any{xid}}
}

// run gives each job an outcome. A job that is given back unstarted gets a second try, as in a worker,
// which may then run it in a savepoint.
func (r *runner) run(ctx context.Context, batch []job.Info, secondTry bool) error {
	endings, err := r.call(ctx, batch)
	if err != nil {
		return err
	}
	var again []job.Info
	for i, e := range endings {
		switch {
		case e.Attempt == nil:
			again = append(again, batch[i])
		case e.Cause != job.CauseUnstarted || e.Advice.Unready:
			r.record(e)
		case secondTry:
			return fmt.Errorf("begin the handler's transaction: %w", e.Err)
		default:
			if err := r.run(ctx, batch[i:i+1], true); err != nil {
				return err
			}
		}
	}
	if half := len(again) / 2; half > 0 {
		if err = r.run(ctx, again[:half], false); err == nil {
			err = r.run(ctx, again[half:], false)
		}
	}
	return err
}

// call runs one task, and returns each job's ending. That is zero for the jobs of a batch that is to be split.
func (r *runner) call(ctx context.Context, batch []job.Info) ([]job.Ending, error) {
	attempts := make([]*job.Attempt, len(batch))
	for i, info := range batch {
		attempts[i] = &job.Attempt{Info: info}
	}
	task := r.executor.NewTask(attempts, time.Now())
	defer time.AfterFunc(batch[0].Queue.Timeout, func() { task.Interrupt(job.CauseTimeout) }).Stop()
	go task.Run()

	var endings []job.Ending
	for len(endings) < len(attempts) {
		r.mu.Lock()
		e, ended := r.endings[attempts[len(endings)]]
		r.mu.Unlock()
		if ended {
			endings = append(endings, e)
		} else if !conn.Sleep(ctx, time.Hour, r.changed) {
			task.Interrupt(job.CauseStop)
			return nil, ctx.Err()
		}
	}
	return endings, nil
}

func (r *runner) note(a *job.Attempt, e job.Ending) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.endings[a] = e
	r.changed.Send()
}

func (r *runner) Ended(e job.Ending) { r.note(e.Attempt, e) }

func (r *runner) Recorded(attempts ...*job.Attempt) {
	for _, a := range attempts {
		r.Ended(job.Ending{Attempt: a, Result: a.Result})
	}
}

func (r *runner) Rerun(batch []*job.Attempt, _ job.Cause) {
	for _, a := range batch {
		r.note(a, job.Ending{})
	}
}

func (r *runner) Abandon(job.Task)                 {}
func (r *runner) Lend(job.Task)                    {}
func (r *runner) Regain(context.Context, job.Task) {}

func (r *runner) checkpoint(_ context.Context, a *job.Attempt, progress string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.outcomes[a.ID].Checkpoint = json.RawMessage(progress)
	return nil
}

func (r *runner) record(e job.Ending) {
	r.mu.Lock()
	defer r.mu.Unlock()
	o := r.outcomes[e.ID]
	if o.Kind = worker.EventSucceeded; e.Result != "" {
		o.Result = json.RawMessage(e.Result)
	}
	if e.Cause == "" {
		return
	}
	v := settle.Decide(e)
	o.Err, o.Reason, o.Delay, o.PossibleDuplicate = e.Err, jobs.Reason(v.Reason), v.Delay, v.MayHaveSent
	switch {
	case v.Snoozed:
		o.Kind = worker.EventSnoozed
	case v.Discarded:
		o.Kind = worker.EventDiscarded
	case v.Reason != "":
		o.Kind = worker.EventDead
	default:
		o.Kind = worker.EventRetried
	}
}
