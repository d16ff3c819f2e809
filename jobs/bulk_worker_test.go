package jobs_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

func TestAReplayFollowsARealWorker(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	makeDead(t, pool, 200, "q", "exhausted", "down")
	var fixed atomic.Bool
	w, err := worker.New(pool, worker.Config{Logger: new(zerolog.Nop())}, worker.Transactional(jobs.NewQueue[struct{}]("q"),
		func(context.Context, pgx.Tx, *worker.Job[struct{}]) error {
			if fixed.Load() {
				return nil
			}
			return errors.New("still down")
		}, worker.Backoff(time.Hour, time.Hour)))
	wantErr(t, err, nil)
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- w.Run(ctx) }()
	defer func() {
		stop()
		wantErr(t, <-stopped, nil)
	}()

	progress, err := scopeOf(t, pool, jobs.DeadFilter{}).Replay(ctx, pool, jobs.Bulk{StopAfterFailures: 3})
	wantErr(t, err, jobs.ErrReplayStopped)
	wantProgress(t, progress, jobs.Progress{Done: 3, Failed: 3, Remaining: 197})

	fixed.Store(true)
	scope := scopeOf(t, pool, jobs.DeadFilter{})
	if g := scope.Groups[0]; g.Workers != 1 || g.Guarantee != "transactional" {
		t.Errorf("got %+v, want one transactional worker", g)
	}
	progress, err = scope.Replay(ctx, pool, jobs.Bulk{Canary: 2, StopAfterFailures: 1})
	wantErr(t, err, nil)
	wantProgress(t, progress, jobs.Progress{Done: 197, Succeeded: 197})
}
