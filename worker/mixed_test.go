package worker_test

import (
	"context"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/worker"
)

// Three workers meet every kind of ending at once, while leases are taken from them and they
// are stopped by force.
func TestGuaranteesHoldUnderMixedFaults(t *testing.T) {
	forEach(t, allForms, func(r *rig, f form) {
		const total = 300
		r.fill("items", total)
		var mu sync.Mutex
		random := rand.New(rand.NewPCG(testdb.Seed(), 2))
		handler := r.handler(f, func(ctx context.Context, job formJob) error {
			mu.Lock()
			fate := random.IntN(60)
			mu.Unlock()
			switch fate {
			case 0:
				return worker.NotSent(errBoom)
			case 1:
				return worker.Snooze(time.Millisecond)
			}
			err := job.effect(context.WithoutCancel(ctx))
			switch fate {
			case 2:
				return errBoom
			case 3:
				panic("boom")
			case 4:
				runtime.Goexit()
			case 5, 6:
				job.OnSuccess(func(context.Context, pgx.Tx) error { return nil })
			case 7, 8, 9, 10:
				time.Sleep(30 * time.Millisecond)
			}
			return err
		}, atOnce, worker.MaxAttempts(50))

		config := worker.Config{Concurrency: 3, Lease: 2 * time.Second, ShutdownGrace: time.Millisecond, Logger: new(zerolog.Nop())}
		workers := []*probe{r.start(config, handler), r.start(config, handler), r.start(config, handler)}
		for round := 0; round < 9 && testdb.Value[bool](r, r.db, `SELECT EXISTS (SELECT FROM stint.jobs)`); round++ {
			r.await(`SELECT count(*) <= $1 FROM stint.jobs`, total-total/10*(round+1))
			r.exec(`SELECT stint._rescue_job(id, _lease_token, leased_until) FROM stint.jobs WHERE leased_until IS NOT NULL AND crashes = 0`)
			_ = workers[round%3].stop() // On a loaded machine, a handler may outlast it.
			workers[round%3] = r.start(config, handler)
		}
		r.await(`SELECT NOT EXISTS (SELECT FROM stint.jobs)`)

		const effects = `(SELECT count(*) FROM effects WHERE n = id)`
		r.expect("", `SELECT string_agg(id || ' ' || `+summary+` || ' effects=' || `+effects+`, ', ') FROM stint.all_jobs WHERE NOT (`+f.pick(
			`state = 'succeeded' AND `+effects+` = 1`,
			`state = 'succeeded' AND (`+effects+` = 1 OR `+effects+` > 1 AND possible_duplicate)`,
			`state = 'succeeded' AND `+effects+` = 1 OR state = 'dead' AND reason IN ('outcome_unknown', 'unrecorded') AND `+effects+` <= 1`)+`)`)
		r.expect("300 300", `SELECT count(*) || ' ' || count(DISTINCT id) FROM stint.all_jobs`)
	})
}
