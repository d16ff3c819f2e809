package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

var dbosSystem = &system{
	name: "dbos", title: "DBOS", driver: "dbos",
	open: func(s spec, pool *pgxpool.Pool) (driver, error) { return &dbosDriver{spec: s, pool: pool}, nil },
	fill: func(backlog) string {
		return `SELECT count(dbos.enqueue_workflow('flow', 'q0', ARRAY[json_build_object('n', n)], workflow_id => 'f' || n))
			FROM generate_series($1::int, $2::int) AS n`
	},
	unfinished: "dbos.workflow_status WHERE status IN ('ENQUEUED', 'PENDING') AND name = 'flow'",
	newest:     "created_at",
}

type dbosDriver struct {
	spec   spec
	pool   *pgxpool.Pool
	source *dbos.DataSource
	mark   func(int)
}

// launch shares the pool with DBOS's own tables, so that a transaction's step is recorded in that transaction.
func (d *dbosDriver) launch(ctx context.Context) (dbos.Context, error) {
	app, err := dbos.NewContext(ctx, dbos.Config{
		AppName: "bench", ApplicationVersion: "1", SystemDBPool: d.pool,
		Logger: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError + 1})),
	})
	if err != nil {
		return nil, err
	}
	if d.source, err = dbos.NewDataSource(app, d.pool); err != nil {
		return nil, err
	}
	dbos.RegisterWorkflow(app, d.flow, dbos.WithWorkflowName("flow"))
	dbos.RegisterWorkflow(app, dbosChild, dbos.WithWorkflowName("child"))
	_, err = dbos.RegisterQueue(app, "q0", dbos.WithWorkerConcurrency(max(d.spec.Concurrency, 1)), dbos.WithQueueBasePollingInterval(5*time.Millisecond))
	if err != nil {
		return nil, err
	}
	return app, dbos.Launch(app)
}

func (d *dbosDriver) migrate(ctx context.Context) error {
	app, err := d.launch(ctx)
	if err != nil {
		return err
	}
	return dbos.Shutdown(app, patience)
}

func (d *dbosDriver) work(ctx context.Context, mark func(int)) error {
	d.mark = mark
	app, err := d.launch(context.WithoutCancel(ctx))
	if err != nil {
		return err
	}
	<-ctx.Done()
	return dbos.Shutdown(app, patience)
}

var errNoProducer = errors.New("DBOS is measured only as a worker")

func (d *dbosDriver) enqueue(context.Context, pgx.Tx, int) error          { return errNoProducer }
func (d *dbosDriver) enqueueMany(context.Context, pgx.Tx, int, int) error { return errNoProducer }

func dbosChild(_ dbos.Context, p payload) (int, error) { return p.N, nil }

// flow is the twin of those in workload_flows.go. Its children run in this process, with no queue between.
func (d *dbosDriver) flow(ctx dbos.Context, p payload) (n int, err error) {
	var children []dbos.WorkflowHandle[int]
	start := func() (err error) {
		child, err := dbos.RunWorkflow(ctx, dbosChild, p)
		children = append(children, child)
		return err
	}
	for i := 0; i < flowLength(d.spec.Handler) && err == nil; i++ {
		switch d.spec.Handler {
		case handlerSteps:
			n, err = dbos.RunAsTransaction(ctx, d.source, func(ctx context.Context, tx dbos.Tx) (int, error) {
				_, err := tx.Exec(ctx, insertEffect, p.N)
				return i, err
			})
		case handlerOutside:
			n, err = dbos.RunAsStep(ctx, func(context.Context) (int, error) { return i, nil })
		case handlerCalls:
			if err = start(); err == nil {
				n, err = children[i].GetResult()
			}
		case handlerFanOut:
			err = start()
		case handlerSignal:
			n, err = dbos.Recv[int](ctx, "go", time.Hour)
		}
	}
	for i := 0; d.spec.Handler == handlerFanOut && i < len(children) && err == nil; i++ {
		n, err = children[i].GetResult()
	}
	if err == nil {
		d.mark(p.N)
	}
	return n, err
}
