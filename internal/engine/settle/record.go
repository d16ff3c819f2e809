package settle

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/engine/conn"
	"github.com/stintq/stint/internal/engine/job"
)

// A recorder is one of the settler's loops.
type recorder struct {
	*Settler
	caller *conn.Caller
}

// record calls store until it succeeds, and reports whether it did. If one of the endings may be what
// fails it, by a row that is locked or rejected, it calls again for each half until that one is found and set aside.
func (r recorder) record(ctx context.Context, endings []job.Ending, again func(context.Context, []job.Ending), store func(context.Context) error) bool {
	var obstacle error
	done := r.caller.Retry(ctx, func(ctx context.Context) error {
		err := store(ctx)
		if conn.SQLState(err) == conn.StateLockTimeout || conn.RejectsData(err) {
			obstacle = err
			return nil
		}
		return err
	})
	switch half := len(endings) / 2; {
	case obstacle == nil:
		return done
	case half > 0:
		again(ctx, endings[:half])
		again(ctx, endings[half:])
	case conn.RejectsData(obstacle):
		r.setAside(endings[0], obstacle)
	default:
		r.postpone(endings[0], lockedRetry) // perhaps by a producer's open transaction
	}
	return false
}

// setAside deals with an outcome that the database has rejected on its own, as it does one whose id a
// finished job has too. A success must not wait in memory, where a restart would have it sent again.
func (r recorder) setAside(e job.Ending, err error) {
	wait := rejectedRetry
	switch e.Rejections++; {
	case e.Rejections < rejectedTries:
	case e.Cause == "":
		e.Failure, e.Rejections = job.Fail(job.CauseUnrecorded, fmt.Errorf("record the success: %w", err)), 0
	default:
		wait = stuckRetry
		r.Log.Error().EmbedObject(&e.Info).Str("error", e.Loggable(err)).
			Msg(`cannot record a job's outcome; keeping its lease and retrying; run "stint doctor"`)
	}
	r.postpone(e, wait)
}

func (r recorder) acknowledgeAll(ctx context.Context, successes []job.Ending) {
	slices.SortFunc(successes, job.CompareIDs)
	for len(successes) > 0 {
		// Two attempts at one job cannot share a statement.
		n, size := 1, len(successes[0].Result)
		for n < min(len(successes), maxAcknowledged) && size < maxStatementBytes && successes[n].ID != successes[n-1].ID {
			size += len(successes[n].Result)
			n++
		}
		r.acknowledge(ctx, successes[:n])
		clear(successes[:n]) // Their results no longer count against the bound, so they must not stay in memory.
		successes = successes[n:]
	}
}

func (r recorder) acknowledge(ctx context.Context, endings []job.Ending) {
	var lost []int64
	if !r.record(ctx, endings, r.acknowledge, func(ctx context.Context) (err error) {
		lost, err = r.sendAcknowledgement(ctx, endings)
		return err
	}) {
		return
	}
	slices.Sort(lost)
	done := make([]*job.Attempt, 0, len(endings))
	for _, e := range endings {
		if _, isLost := slices.BinarySearch(lost, e.ID); isLost {
			r.succeedLate(ctx, e)
		} else {
			r.Reporter.Report(job.EventSucceeded, e)
			done = append(done, e.Attempt)
		}
	}
	r.Slots.Recorded(done...)
}

const acknowledgeSQL = `SELECT stint._acknowledge_many($1::bigint[], $2::bigint[], $3::text, $4::bigint[], nullif($5::text, '')::jsonb, false)`

// sendAcknowledgement returns the ids of the jobs whose leases were lost.
func (r recorder) sendAcknowledgement(ctx context.Context, endings []job.Ending) (lost []int64, err error) {
	queries := []*pgx.QueuedQuery{{SQL: acknowledgeSQL, Arguments: job.AcknowledgeManyArgs(endings, r.WorkerName, time.Now())}}
	queries[0].QueryRow(func(row pgx.Row) error { return row.Scan(&lost) })
	if len(endings) <= maxHandOffBatch {
		for _, e := range endings {
			if handOff := r.HandOff(e.Attempt); handOff != nil {
				queries = append(queries, handOff.Query)
				defer func() { handOff.End(err) }()
			}
		}
	}
	err = r.Pools.Shared.Send(ctx, queries...)
	return lost, err
}

// succeedLate records the success of an attempt that has lost its lease.
func (r recorder) succeedLate(ctx context.Context, e job.Ending) {
	var answer string
	if r.record(ctx, []job.Ending{e}, nil, func(ctx context.Context) (err error) {
		answer, err = r.queries.SucceedLate(ctx, db.SucceedLateParams{ID: e.ID, Token: e.Token, Worker: r.WorkerName, Result: e.Result})
		return err
	}) {
		e.Failure, e.Verdict = job.Failure{}, job.Verdict{}
		r.Reporter.Report(job.LateEvent(answer), e)
		r.Slots.Recorded(e.Attempt)
	}
}

// settle records failures.
func (r recorder) settle(ctx context.Context, endings []job.Ending) {
	var answers []string
	if !r.record(ctx, endings, r.settle, func(ctx context.Context) error {
		verdicts := make([]map[string]any, len(endings))
		for i, e := range endings {
			verdicts[i] = toJSON(e)
		}
		text, err := json.Marshal(verdicts)
		if err == nil {
			answers, err = r.queries.Settle(ctx, db.SettleParams{Verdicts: string(text), Worker: r.WorkerName})
		}
		return err
	}) {
		return
	}

	for i, e := range endings {
		switch answer := answers[i]; {
		case answer == "busy":
			e.LockWait = min(max(2*e.LockWait, busyRetry), maxBusyRetry)
			r.postpone(e, e.LockWait)
			continue
		case answer == "lost" && e.Cause == job.CauseUnrecorded:
			r.succeedLate(ctx, e)
			continue
		case answer == "dead" && e.Verdict.Throttled:
			e.Verdict.Reason = reasonExhausted
		case answer == "waiting" && e.Verdict.Delayed:
			r.Claimer.DueAt(time.Now().Add(e.Verdict.Delay))
		case answer == "waiting":
			r.Claimer.Sweep()
		}
		r.Reporter.reportSettled(e, answers[i])
		r.Slots.Recorded(e.Attempt)
	}
}

// toJSON is the ending as stint._settle takes it.
func toJSON(e job.Ending) map[string]any {
	v := map[string]any{"id": e.ID, "token": e.Token, "may_have_sent": e.Verdict.MayHaveSent}
	if e.Verdict.Charge != "" {
		v["charge"], v["kind"] = e.Verdict.Charge, e.Cause
	} else if e.Verdict.Throttled {
		v["kind"] = "throttled"
	}
	if v["kind"] != nil {
		v["error"], v["age_us"] = job.Storable(e.Err.Error()), time.Since(e.StartedAt).Microseconds()
	}
	if e.Verdict.Reason != "" {
		v["reason"] = e.Verdict.Reason
	}
	if e.Verdict.Discarded {
		v["discard"] = true
	}
	if e.Verdict.Delayed {
		v["delay_us"] = e.Verdict.Delay.Microseconds()
	}
	if e.Result != "" {
		v["result"] = json.RawMessage(e.Result)
	}
	return v
}
