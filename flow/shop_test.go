package flow_test

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"

	"github.com/stintq/stint/flow"
	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/stinttest"
	"github.com/stintq/stint/worker"
)

func TestMain(m *testing.M) { os.Exit(testdb.Main(m)) }

var (
	orders = jobs.NewQueue[string]("orders")
	// A job of works or undos writes its payload to the ledger, unless that names a way to fail.
	works = jobs.NewQueue[string]("works")
	undos = jobs.NewQueue[string]("undos")
	sends = jobs.NewQueue[string]("sends")
)

type body func(ctx context.Context, f *flow.Flow) error

// A shop is a database with a ledger of effects.
type shop struct {
	*testing.T
	pool *pgxpool.Pool
}

func newShop(t *testing.T) *shop {
	t.Parallel()
	s := &shop{t, testdb.New(t)}
	testdb.Exec(t, s.pool, `CREATE TABLE ledger (n bigint GENERATED ALWAYS AS IDENTITY, entry text, flow text)`)
	return s
}

func enter(ctx context.Context, tx pgx.Tx, entry string) error {
	_, err := tx.Exec(ctx, `INSERT INTO ledger (entry, flow) VALUES ($1, current_setting('stint.correlation_id'))`, entry)
	return err
}

func write(ctx context.Context, f *flow.Flow, name string, options ...flow.Option) error {
	_, err := flow.Step(ctx, f, name, func(ctx context.Context, tx pgx.Tx) (string, error) {
		return name, enter(ctx, tx, name)
	}, options...)
	return err
}

func call(ctx context.Context, f *flow.Flow, name string, options ...flow.Option) error {
	_, err := flow.Call[string](ctx, f, name, works, name, options...)
	return err
}

func await(ctx context.Context, f *flow.Flow, name string, timeout time.Duration) error {
	_, err := flow.Await[string](ctx, f, name, timeout)
	return err
}

func undo(name string) flow.Option { return flow.Undo(undos, "undo "+name) }

func work(ctx context.Context, tx pgx.Tx, job *worker.Job[string]) error {
	switch {
	case strings.Contains(job.Payload, "declined"):
		return worker.Permanent(errors.New("the card was declined"))
	case strings.Contains(job.Payload, "broken"):
		return errors.New("the service is down")
	}
	job.SetResult("did " + job.Payload)
	return enter(ctx, tx, job.Payload)
}

func helpers() []worker.Handler {
	return []worker.Handler{worker.Transactional(works, work, worker.MaxAttempts(1)), worker.Transactional(undos, work, worker.MaxAttempts(1))}
}

func handler(fn body, options ...worker.Option) worker.Handler {
	return flow.Handler(orders, func(ctx context.Context, f *flow.Flow, _ *worker.Job[string]) error { return fn(ctx, f) }, options...)
}

// start runs a flow as far as it goes. Its first failure makes it a dead letter.
func (s *shop) start(fn body, others ...worker.Handler) *stinttest.Flow {
	s.Helper()
	return stinttest.StartFlow(s, s.pool, handler(fn, worker.MaxAttempts(1)), "order", append(helpers(), others...)...)
}

func (s *shop) newWorker(handlers ...worker.Handler) *worker.Worker {
	w, err := worker.New(s.pool, worker.Config{Logger: new(zerolog.Nop())}, handlers...)
	s.must(err)
	return w
}

// serve runs a worker until the test ends.
func (s *shop) serve(handlers ...worker.Handler) {
	w, done := s.newWorker(handlers...), make(chan error)
	go func() { done <- w.Run(s.Context()) }()
	s.Cleanup(func() { s.must(<-done) })
}

func (s *shop) drain(handlers ...worker.Handler) {
	s.Helper()
	s.must(s.newWorker(handlers...).Drain(s.Context()))
}

func (s *shop) enqueue(options ...jobs.Option) int64 {
	s.Helper()
	ref, err := orders.Enqueue(s.Context(), s.pool, "order", options...)
	s.must(err)
	return ref.ID
}

func (s *shop) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// want compares a query's rows of one column, joined by commas.
func (s *shop) want(want, query string, args ...any) {
	s.Helper()
	if got := testdb.Value[string](s, s.pool, `SELECT array_to_string(ARRAY(`+query+`), ', ', 'null')`, args...); got != want {
		s.Fatalf("%s\n got %s\nwant %s", query, got, want)
	}
}

func (s *shop) wantLedger(want string) {
	s.Helper()
	s.want(want, `SELECT entry FROM ledger ORDER BY n`)
}

const stateSQL = `SELECT concat_ws(' ', j.state, (SELECT reason FROM stint.dead_letters WHERE id = j.id)) FROM stint.all_jobs AS j WHERE id = $1`

func (s *shop) wantState(id int64, want string) {
	s.Helper()
	s.want(want, stateSQL, id)
}

func (s *shop) awaitState(id int64, want string) {
	s.Helper()
	testdb.Await(s, s.pool, `SELECT (`+stateSQL+`) = $2`, id, want)
}

func (s *shop) deadIn(queue string) int64 {
	s.Helper()
	return testdb.Value[int64](s, s.pool, `SELECT id FROM stint.dead_letters WHERE queue = $1`, queue)
}
