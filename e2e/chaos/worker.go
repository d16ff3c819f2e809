package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/stintq/stint/flow"
	"github.com/stintq/stint/internal/cli/handler"
	engine "github.com/stintq/stint/internal/engine/job"
	"github.com/stintq/stint/worker"
)

const (
	effectSQL = `INSERT INTO ledger VALUES ($1, clock_timestamp(), clock_timestamp())`
	// spanSQL dawdles between the two readings of the clock.
	spanSQL = `INSERT INTO ledger SELECT $1, statement_timestamp(), clock_timestamp() FROM pg_sleep($2 / 1000.0)`
	// transferSQL is for the sql handler, which sends it together with the acknowledgement and COMMIT.
	transferSQL = `INSERT INTO ledger SELECT ($2->>'id')::bigint, now(), now() FROM pg_sleep(($1->>'millis')::integer / 1000.0)`
)

// A pulse is what a worker prints, when it changes.
type pulse struct {
	// Busy says that a handler has had its effect and not yet returned.
	Busy      bool
	Succeeded int64
}

// handlers are those of one worker process.
type handlers struct {
	role
	pool     *pgxpool.Pool
	dawdling atomic.Int64
}

func work(ctx context.Context, r role) error {
	pool, err := pgxpool.New(ctx, r.Database+"&pool_max_conns=12")
	if err != nil {
		return err
	}
	sqlDB, err := sql.Open("pgx", r.Database)
	if err != nil {
		return err
	}
	transfer, err := handler.ParseStatement(transferSQL)
	if err != nil {
		return err
	}
	serviceURL, err := url.Parse(r.Provider + "/service")
	if err != nil {
		return err
	}
	service := &handler.HTTP{URL: serviceURL, Guarantee: engine.Transactional}
	h := &handlers{role: r, pool: pool}
	var succeeded atomic.Int64
	with := func(slots int) []worker.Option {
		return []worker.Option{
			worker.Concurrency(slots), worker.Timeout(handlerTimeout), worker.Backoff(200*time.Millisecond, 2*time.Second),
		}
	}
	w, err := worker.New(pool,
		worker.Config{Lease: lease, ShutdownGrace: 20 * time.Millisecond, OnEvent: func(e worker.Event) {
			if e.Kind == worker.EventSucceeded {
				succeeded.Add(1)
			}
		}},
		worker.TransactionalBatch(views, 400, h.batch, with(2)...),
		worker.Transactional(charges, h.single, with(4)...),
		worker.Transactional(followUps, h.single, with(2)...),
		worker.Transactional(reports, h.single, with(4)...),
		worker.Transactional(ticks, h.single, with(1)...),
		worker.Transactional(postings, h.span, with(4)...),
		worker.Transactional(exports, h.span, with(3)...),
		worker.Transactional(metered, h.span, with(meteredSlots)...),
		(&handler.SQL{Statement: transfer}).Handler(transfers.Name(), with(2)...),
		worker.TransactionalSQL(stock, sqlDB, h.viaSQL, with(2)...),
		worker.AtLeastOnce(mail, h.send, with(8)...),
		worker.AtMostOnce(payouts, h.send, with(4)...),
		worker.Transactional(clicks, h.single, append(with(2), worker.Together(50))...),
		worker.TransactionalBatch(entries, 200, h.batch, append(with(2), worker.InOrder())...),
		worker.Transactional(syncs, h.span, with(2)...),
		worker.Transactional(drafts, h.span, with(2)...),
		worker.Transactional(codes, h.code, with(2)...),
		worker.Transactional(hooks, h.hook, with(2)...),
		worker.Transactional(parts, h.span, with(3)...),
		worker.Transactional(documents, h.document, append(with(2), worker.Isolation(pgx.RepeatableRead))...),
		service.Handler(deposits.Name(), with(2)...),
		flow.Handler(trips, h.trip, with(4)...),
		worker.Transactional(legs, h.leg, with(4)...),
		worker.Transactional(undos, h.leg, with(2)...),
	)
	if err != nil {
		return err
	}
	go func() {
		var last pulse
		for range time.Tick(10 * time.Millisecond) {
			if now := (pulse{h.dawdling.Load() > 0, succeeded.Load()}); now != last {
				last = now
				_ = json.NewEncoder(os.Stdout).Encode(now)
			}
		}
	}()
	// Run refuses to start with no database. Once it has started, it must not return until told to.
	for {
		if err = w.Run(ctx); ctx.Err() != nil || succeeded.Load() > 0 {
			return err
		}
		pause(ctx, 200*time.Millisecond)
	}
}

// finish leaves time for a fault between a handler's effect and its acknowledgement.
func (h *handlers) finish(ctx context.Context, job *worker.Job[payload]) error {
	if job.Payload.Millis > 0 {
		h.dawdling.Add(1)
		defer h.dawdling.Add(-1)
		if !pause(ctx, time.Duration(job.Payload.Millis)*time.Millisecond) {
			return ctx.Err()
		}
	}
	return plannedFailure(job)
}

func plannedFailure(job *worker.Job[payload]) error {
	switch {
	case job.Payload.Doomed:
		return worker.Permanent(errPlanned)
	case job.Payload.Flaky && job.Attempt == 1:
		return errPlanned
	}
	return nil
}

func (h *handlers) single(ctx context.Context, tx pgx.Tx, job *worker.Job[payload]) error {
	exec := tx.Exec
	if h.Options.Break == breakAcknowledgement {
		exec = h.pool.Exec
	}
	if _, err := exec(ctx, effectSQL, job.ID); err != nil {
		return err
	}
	if job.Payload.Eager && job.Attempt == 1 {
		_, err := tx.Exec(ctx, `COMMIT`)
		return errors.Join(errPlanned, err)
	}
	if job.Payload.Parent {
		// An effect that is rolled back to a savepoint must leave no trace.
		if _, err := tx.Exec(ctx, fmt.Sprintf(`SAVEPOINT s; INSERT INTO ledger VALUES (%d, now(), now()); ROLLBACK TO s`, job.ID)); err != nil {
			return err
		}
		if _, err := followUps.Enqueue(ctx, tx, payload{N: -job.Payload.N}); err != nil {
			return err
		}
	}
	return h.finish(ctx, job)
}

// code writes the moment of its call in the ledger. The database is on this machine, and has the same clock.
func (h *handlers) code(ctx context.Context, tx pgx.Tx, job *worker.Job[payload]) error {
	if _, err := tx.Exec(ctx, `INSERT INTO ledger VALUES ($1, $2, clock_timestamp())`, job.ID, time.Now()); err != nil {
		return err
	}
	return h.finish(ctx, job)
}

// hook fails for one tenant during two seconds in ten, which opens its breaker.
func (h *handlers) hook(ctx context.Context, tx pgx.Tx, job *worker.Job[payload]) error {
	if job.Tenant == "tenant 0" && time.Now().Unix()%10 < 2 {
		return errPlanned
	}
	return h.single(ctx, tx, job)
}

func (h *handlers) document(ctx context.Context, tx pgx.Tx, job *worker.Job[payload]) error {
	job.SetResult(job.Payload.Pad)
	return h.single(ctx, tx, job)
}

func (h *handlers) span(ctx context.Context, tx pgx.Tx, job *worker.Job[payload]) error {
	if _, err := tx.Exec(ctx, spanSQL, job.ID, job.Payload.Millis); err != nil {
		return err
	}
	return plannedFailure(job)
}

func (h *handlers) viaSQL(ctx context.Context, tx *sql.Tx, job *worker.Job[payload]) error {
	if _, err := tx.ExecContext(ctx, effectSQL, job.ID); err != nil {
		return err
	}
	return h.finish(ctx, job)
}

func (h *handlers) batch(ctx context.Context, tx pgx.Tx, batch []*worker.Job[payload]) error {
	ids := make([]int64, len(batch))
	var planned error
	for i, job := range batch {
		ids[i], planned = job.ID, errors.Join(planned, plannedFailure(job))
	}
	if _, err := tx.Exec(ctx, `INSERT INTO ledger SELECT id, at, at FROM (
		SELECT id, clock_timestamp() + n * interval '1 microsecond' FROM unnest($1::bigint[]) WITH ORDINALITY AS u (id, n)) AS b (id, at)`, ids); err != nil {
		return err
	}
	return planned
}

func (h *handlers) send(ctx context.Context, job *worker.Job[payload]) error {
	if err := callProvider(ctx, h.Provider, job.ID, job.OutboundKey, job.PossibleDuplicate); err != nil {
		return err
	}
	if job.Payload.Hooked {
		job.OnSuccess(func(ctx context.Context, tx pgx.Tx) error {
			_, err := tx.Exec(ctx, effectSQL, job.ID)
			return err
		})
	}
	return h.finish(ctx, job)
}
