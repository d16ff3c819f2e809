package jobs

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/store"
)

// ErrReplayStopped is why [Scope.Replay] ends when the jobs that it replays fail, or do not run.
var ErrReplayStopped = errors.New("the replay stopped")

// Bulk says how to go through a [Scope] or a [Plan]. The zero Bulk goes as fast as it can.
//
// Canary and StopAfterFailures watch the replayed jobs. One has failed as soon as an attempt
// fails, though it may yet be retried: waiting for it to die again could take hours.
type Bulk struct {
	// Rate is the most jobs a second. Zero means no limit.
	Rate float64
	// Canary is how many jobs to replay first. The rest follow only if all of these succeed.
	Canary int
	// StopAfterFailures stops the replay once this many jobs have failed. So that it can stop in
	// time, only this many are out at first, and one more for each success, up to 1,000.
	StopAfterFailures int
	// Patience is how long to wait for any watched job's outcome before stopping. Zero means 5 minutes.
	Patience time.Duration
	// OnProgress is called after each step, on the caller's goroutine.
	OnProgress func(Progress)
}

// Validate returns an [ErrInvalid] if a field is out of range.
func (b Bulk) Validate() error {
	switch {
	case b.Rate != 0 && (b.Rate < 0.001 || math.IsNaN(b.Rate) || math.IsInf(b.Rate, 0)):
		return store.Invalidf("the rate must be at least 0.001 jobs a second, such as 50, or 0 for no limit")
	case b.Canary < 0, b.StopAfterFailures < 0:
		return store.Invalidf("a number of canaries or failures must be positive, such as 5, or 0 for none")
	case b.Patience < 0:
		return store.Invalidf("the patience must be positive, such as 5m")
	}
	return nil
}

func (b Bulk) watches() bool { return b.Canary != 0 || b.StopAfterFailures != 0 }

// Progress is how far a pass through a [Scope] has come. Done, Skipped and Remaining add up to the
// scope's Count.
type Progress struct {
	// Done counts the jobs that were replayed, resolved or discarded.
	Done int `json:"done"`
	// Skipped counts those that someone else took first, NeedForce and KeyTaken.
	Skipped int `json:"skipped"`
	// NeedForce counts those that a replay without force left dead, because they have [Conflicts].
	NeedForce int `json:"need_force"`
	// KeyTaken counts those that a replay left dead, because a live job has their [UniqueKey].
	KeyTaken  int `json:"key_taken,omitzero"`
	Remaining int `json:"remaining"`
	// Succeeded, Failed and Pending split the replayed jobs that are watched.
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"`
	Pending   int `json:"pending"`
	// Before is counted at the start, and After at the end. If either cannot be, both are zero.
	Before Counts `json:"before"`
	After  Counts `json:"after"`
}

// Replay does [Replay] for each dead letter of the scope, lowest id first, and blocks until that
// is done and every watched job has an outcome. It needs operator access. A [Note] goes into the
// audit log beside each job. Unless the scope was fixed with [Force], it skips those that have
// [Conflicts] when their turn comes.
//
// It commits in batches, so after an error, or when ctx ends, each job is either replayed or still
// dead, and the Progress says how many are which. In a transaction no worker would see the jobs,
// so there it refuses to watch them.
func (s *Scope) Replay(ctx context.Context, conn DB, how Bulk, opts ...ActionOption) (Progress, error) {
	if how.watches() && store.IsTransaction(conn) {
		return Progress{Remaining: len(s.ids)}, store.Invalidf("a replay cannot watch jobs from a transaction: pass a pool")
	}
	return s.run(ctx, conn, how, opts, store.Queries(conn).ReplayMany)
}

// Resolve does [Resolve], with no result, for each dead letter of the scope, in batches as
// [Scope.Replay] does.
func (s *Scope) Resolve(ctx context.Context, conn DB, how Bulk, opts ...ActionOption) (Progress, error) {
	return s.finish(ctx, conn, how, opts, func(ctx context.Context, batch db.ReplayManyParams) (string, error) {
		return store.Queries(conn).ResolveMany(ctx, db.ResolveManyParams{
			Ids: batch.Ids, Note: batch.Note, DiedBefore: batch.DiedBefore, Scope: batch.Scope,
		})
	})
}

// Discard does [Discard] for each dead letter of the scope, in batches as [Scope.Replay] does.
func (s *Scope) Discard(ctx context.Context, conn DB, how Bulk, opts ...ActionOption) (Progress, error) {
	return s.finish(ctx, conn, how, opts, func(ctx context.Context, batch db.ReplayManyParams) (string, error) {
		return store.Queries(conn).DiscardMany(ctx, db.DiscardManyParams(batch))
	})
}

func (s *Scope) finish(ctx context.Context, conn DB, how Bulk, opts []ActionOption, act scopeAction) (Progress, error) {
	if how.watches() {
		return Progress{Remaining: len(s.ids)}, store.Invalidf("only a replay runs jobs, so leave Canary and StopAfterFailures zero")
	}
	return s.run(ctx, conn, how, opts, act)
}
