package jobs

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/action"
	"github.com/stintq/stint/internal/store"
)

const (
	// bulkBatch is the most dead letters that one transaction takes.
	bulkBatch = 1000
	// bulkGrace is how long a statement may outlast its context, so that what it did is counted.
	bulkGrace = 5 * time.Second
)

// scopeAction acts on a batch, and returns a bulkAnswer as JSON.
type scopeAction func(context.Context, db.ReplayManyParams) (string, error)

type bulkAnswer struct {
	Taken     []int64 `json:"taken"`
	NeedForce int     `json:"need_force"`
	KeyTaken  int     `json:"key_taken"`
}

// scopePass is one pass through a scope.
type scopePass struct {
	Bulk
	Progress
	scope       *Scope
	conn        DB
	act         scopeAction
	note        string
	watched     []int64
	lastFailure string
}

func (s *Scope) run(ctx context.Context, conn DB, how Bulk, opts []ActionOption, act scopeAction) (Progress, error) {
	o, err := action.Apply(action.Note, opts)
	r := scopePass{Bulk: how, Progress: Progress{Remaining: len(s.ids)}, scope: s, conn: conn, act: act, note: o.Note}
	err = cmp.Or(err, how.Validate())
	if err != nil || r.Remaining == 0 {
		return r.Progress, err
	}
	if r.Before, err = s.counts(ctx, conn); err != nil {
		return r.Progress, err
	}
	err = r.canaries(ctx)
	if err == nil {
		err = r.others(ctx)
	}
	graceful, cancel := withGrace(ctx)
	defer cancel()
	var countErr error
	if r.After, countErr = s.counts(graceful, conn); countErr != nil {
		r.Before = Counts{}
	}
	return r.Progress, cmp.Or(err, countErr)
}

func (r *scopePass) canaries(ctx context.Context) error {
	for r.Remaining > 0 && r.Done < r.Canary {
		if err := r.step(ctx, r.Canary-r.Done, true); err != nil {
			return err
		}
	}
	return r.watch(ctx, 1, func() bool { return r.Pending == 0 })
}

func (r *scopePass) others(ctx context.Context) error {
	limit := r.StopAfterFailures
	room := func() int {
		if limit == 0 {
			return bulkBatch
		}
		return limit + min(r.Succeeded, max(bulkBatch-limit, 0)) - r.Failed - r.Pending
	}
	for r.Remaining > 0 {
		if err := r.watch(ctx, limit, func() bool { return room() > 0 }); err != nil {
			return err
		}
		if err := r.step(ctx, room(), limit > 0); err != nil {
			return err
		}
	}
	return r.watch(ctx, limit, func() bool { return r.Pending == 0 })
}

// step takes the next batch, of at most n jobs, and then waits out the rate.
func (r *scopePass) step(ctx context.Context, n int, watch bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	n, started := r.batch(min(n, r.Remaining, bulkBatch)), time.Now()
	ids := r.scope.ids[len(r.scope.ids)-r.Remaining:][:n]

	graceful, cancel := withGrace(ctx)
	defer cancel()
	answer, err := store.Decode[bulkAnswer](r.act(graceful, db.ReplayManyParams{
		Ids: jsonText(ids), Force: r.scope.force, Note: r.note, DiedBefore: r.scope.fence, Scope: r.scope.audit,
	}))
	if err != nil {
		return err
	}
	taken := answer.Taken
	r.NeedForce += answer.NeedForce
	r.KeyTaken += answer.KeyTaken
	r.Remaining -= n
	r.Done += len(taken)
	r.Skipped += n - len(taken)
	if watch {
		r.watched = append(r.watched, taken...)
		r.Pending = len(r.watched)
	}
	r.report()
	if r.Remaining == 0 {
		return nil
	}
	return r.rest(ctx, len(taken), started)
}

// batch is how many of n jobs to take at once: under a rate, a tenth of a second's worth.
func (b Bulk) batch(n int) int {
	if b.Rate == 0 {
		return n
	}
	return max(1, int(min(float64(n), b.Rate/10)))
}

// rest waits until the rate allows for the jobs that have been taken since a time.
func (b Bulk) rest(ctx context.Context, taken int, since time.Time) error {
	if b.Rate == 0 {
		return nil
	}
	return pause(ctx, time.Duration(float64(taken)/b.Rate*float64(time.Second))-time.Since(since))
}

// watch follows the watched jobs until enough is true, and stops the run at maxFailures.
func (r *scopePass) watch(ctx context.Context, maxFailures int, enough func() bool) error {
	const firstPause, longestPause = 5 * time.Millisecond, 250 * time.Millisecond
	patience := cmp.Or(r.Patience, 5*time.Minute)
	for wait, lastOutcome := firstPause, time.Now(); r.Pending > 0; wait = min(2*wait, longestPause) {
		pending := r.Pending
		if err := r.look(ctx); err != nil {
			return err
		}
		if r.Pending < pending {
			wait, lastOutcome = firstPause, time.Now()
		}
		switch {
		case r.Failed >= maxFailures:
			return fmt.Errorf("%w: %d of %d replayed jobs failed again, such as %s", ErrReplayStopped, r.Failed, r.Done, r.lastFailure)
		case enough():
			return nil
		case time.Since(lastOutcome) > patience:
			return fmt.Errorf("%w: no replayed job has ended in %v: see that job %d has a worker, and is not behind a backlog or a pause",
				ErrReplayStopped, patience, r.watched[0])
		}
		if err := pause(ctx, wait); err != nil {
			return err
		}
	}
	return nil
}

// look counts the outcomes that are new. A job that is nowhere has succeeded and been pruned.
func (r *scopePass) look(ctx context.Context) error {
	open, err := store.Decode[[]struct {
		ID     int64
		Failed bool
		Error  string
	}](store.Queries(r.conn).Unsucceeded(ctx, jsonText(r.watched)))
	if err != nil {
		return err
	}
	r.Succeeded += len(r.watched) - len(open)
	r.watched = r.watched[:0]
	for _, job := range open {
		if job.Failed {
			r.Failed++
			r.lastFailure = fmt.Sprintf("job %d: %q", job.ID, job.Error)
		} else {
			r.watched = append(r.watched, job.ID)
		}
	}
	r.Pending = len(r.watched)
	r.report()
	return nil
}

func (r *scopePass) report() {
	if r.OnProgress != nil {
		r.OnProgress(r.Progress)
	}
}

// withGrace returns a context that ends bulkGrace after ctx does.
func withGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	graceful, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		_ = pause(graceful, bulkGrace)
		cancel()
	})
	return graceful, func() {
		stop()
		cancel()
	}
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
