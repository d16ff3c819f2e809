package worker_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/worker"
)

func TestUnreadyWorkerChargesNoJobAndComesBack(t *testing.T) {
	forEach(t, allForms, func(r *rig, f form) {
		r.fill("items", 40)
		var mended atomic.Bool
		calls := make(chan time.Time, 1000)
		w := r.start(worker.Config{Concurrency: 1}, r.handler(f, func(ctx context.Context, job formJob) error {
			if mended.Load() {
				return job.effect(ctx)
			}
			calls <- time.Now()
			return fmt.Errorf("start: %w", worker.Unready(errBoom))
		}, worker.MaxAttempts(1)))

		first, _, third := within(r.T, calls), within(r.T, calls), within(r.T, calls)
		if gap := third.Sub(first); gap < 750*time.Millisecond {
			r.Errorf("three tries took %v, want pauses of 250 and 500 ms", gap)
		}
		if err := w.Ready(); !errors.Is(err, errBoom) || !strings.Contains(err.Error(), `"items"`) {
			r.Errorf("Ready gave %v", err)
		}
		mended.Store(true)
		r.await(`SELECT count(*) = 40 FROM stint.finished_jobs WHERE attempts = 1 AND errors IS NULL AND NOT possible_duplicate`)
		if err := w.Ready(); err != nil {
			r.Errorf("once mended, Ready gave %v", err)
		}
	})
}

func TestWorkerWhosePoolCannotConnectIsUnready(t *testing.T) {
	r := newRig(t)
	r.pool = testdb.Connect(t, testdb.Role(t, r.url, "worker"))
	role := r.pool.Config().ConnConfig.User
	w := r.start(worker.Config{}, r.handler(formTx, justEffect, worker.MaxAttempts(1)))
	r.await(`SELECT _connected FROM stint.workers`)
	r.await(`SELECT count(*) > 0 FROM pg_stat_activity WHERE usename = $1 AND query LIKE '%stint._look%'`, role)
	r.exec(`ALTER ROLE ` + role + ` NOLOGIN`)
	id := r.enqueue(1)
	if !eventually(func() bool { return w.Ready() != nil }) {
		t.Fatal("the worker stayed ready")
	}
	r.exec(`ALTER ROLE ` + role + ` LOGIN`)
	r.awaitJob(id, "succeeded attempts=1")
}
