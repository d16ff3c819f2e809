package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

// trial is one run of one case. A case calls prepare, starts its processes, and sets its figures.
type trial struct {
	ctx    context.Context
	opts   *options
	server *server
	system *system
	result *result
	tick   time.Duration // how often awaitHandled looks

	backlog  backlog
	database string
	url      string
	db       *pgx.Conn // the harness's own connection
	children []*child
	firstLSN string
	tallies  []reply // the workers', once they have finished
}

// size scales a number of jobs.
func (t *trial) size(jobs int) int { return max(100, int(float64(jobs)*t.opts.scale)) }

// duration scales a time, but not below a second, where start-up would be all that is measured.
func (t *trial) duration(d time.Duration) time.Duration {
	return max(time.Second, time.Duration(float64(d)*t.opts.scale))
}

func (t *trial) set(m metric, value float64) { t.result.Values[m] = value }

// prepare gives the trial a fresh database that holds b, just after a checkpoint.
func (t *trial) prepare(b backlog) error {
	template, err := t.server.template(t.ctx, t.system, b)
	if err != nil {
		return err
	}
	if t.database, err = t.server.create(t.ctx, template); err != nil {
		return err
	}
	t.backlog, t.url = b, t.server.urlOf(t.database)
	if t.opts.profile != "" {
		if err := execAt(t.ctx, t.url, "ALTER DATABASE "+t.database+" SET pg_stat_statements.track = 'all'"); err != nil {
			return err
		}
	}
	if t.db, err = pgx.Connect(t.ctx, t.url); err != nil {
		return err
	}
	// The harness's statements are not counted, and awaitAcknowledged must walk its index.
	if _, err := t.db.Exec(t.ctx, "SET pg_stat_statements.track = 'none'; SET enable_sort = off"); err != nil {
		return err
	}
	return t.checkpoint()
}

// checkpoint is where the counts of WAL and of statements begin.
func (t *trial) checkpoint() error {
	if _, err := t.db.Exec(t.ctx, "CHECKPOINT; SELECT pg_stat_statements_reset()"); err != nil {
		return err
	}
	return t.db.QueryRow(t.ctx, "SELECT pg_current_wal_insert_lsn()::text").Scan(&t.firstLSN)
}

func (t *trial) close(ctx context.Context) error {
	for _, c := range t.children {
		c.close()
	}
	if t.db != nil {
		_ = t.db.Close(ctx) // dropping the database ends the session in any case
	}
	if t.database == "" {
		return nil
	}
	return t.server.drop(ctx, t.database)
}

// child starts a process. What the trial already knows is filled into s.
func (t *trial) child(s spec) (*child, error) {
	s.Driver, s.URL, s.Prompt = t.system.driver, t.url, t.backlog.prompt
	if s.Queues == nil {
		s.Queues = queueNames(t.backlog.queues)
	}
	c, err := startChild(t.ctx, t.server.node, t.system, s)
	if err == nil {
		t.children = append(t.children, c)
	}
	return c, err
}

// workers starts worker processes, which wait for opWork. A setting comes from the first to give it
// of s, -set and the system's tuning.
func (t *trial) workers(s spec) (crew, error) {
	s.Handler = cmp.Or(s.Handler, handlerNoop)
	for _, fallback := range []settings{t.opts.overrides[t.system.name], t.system.tuned[s.Handler], {Processes: 1}} {
		s.Concurrency = cmp.Or(s.Concurrency, fallback.Concurrency)
		s.Pool = cmp.Or(s.Pool, fallback.Pool)
		s.Batch = cmp.Or(s.Batch, fallback.Batch)
		s.Processes = cmp.Or(s.Processes, fallback.Processes)
	}
	t.result.Worker = s.settings
	var workers crew
	for i := range s.Processes {
		s.Profile = ""
		if i == 0 && t.opts.profile != "" && t.system.driver == "stint" {
			s.Profile = t.profilePath(".pprof")
		}
		c, err := t.child(s)
		if err != nil {
			return nil, err
		}
		workers = append(workers, c)
	}
	return workers, nil
}

// idleWorkers starts workers on an empty queue, and gives them time to connect and listen.
func (t *trial) idleWorkers(s spec) (crew, error) {
	workers, err := t.workers(s)
	if err != nil {
		return nil, err
	}
	if _, _, err := workers.ask(opWork); err != nil {
		return nil, err
	}
	return workers, t.sleep(300 * time.Millisecond)
}

func (t *trial) sleep(d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-t.ctx.Done():
		return context.Cause(t.ctx)
	}
}

// unfinished counts the due jobs that were not acknowledged at the moment of the call.
func (t *trial) unfinished() (n int, err error) {
	err = t.db.QueryRow(t.ctx, "SELECT count(*) FROM "+t.system.unfinished).Scan(&n)
	return n, err
}

// setRate records that jobs took elapsed, and the WAL written since the checkpoint.
func (t *trial) setRate(jobs int, elapsed time.Duration) error {
	if jobs == 0 {
		return fmt.Errorf("no job was finished in %s", elapsed)
	}
	var wal float64
	err := t.db.QueryRow(t.ctx, "SELECT (pg_current_wal_insert_lsn() - $1::text::pg_lsn)::float8", t.firstLSN).Scan(&wal)
	t.result.Jobs, t.result.Seconds = jobs, elapsed.Seconds()
	t.set(rate, float64(jobs)/elapsed.Seconds())
	t.set(walPerJob, wal/float64(jobs))
	return err
}

// finish stops the workers and checks that each of total jobs ran once or is still queued.
func (t *trial) finish(workers crew, total int) (tallies []reply, err error) {
	if tallies, _, err = workers.ask(opStop); err != nil {
		return nil, err
	}
	t.tallies = tallies
	for _, c := range workers {
		if mb := c.peakMegabytes(); mb > t.result.Values[memory] {
			t.set(memory, mb)
		}
	}
	left, err := t.unfinished()
	if err != nil {
		return nil, err
	}
	return tallies, checkOnce(total, left, tallies...)
}

// checkRows checks that a query for job numbers finds each of total jobs once, bar those still queued.
func (t *trial) checkRows(query string, total, left int) error {
	rows, err := t.db.Query(t.ctx, query)
	if err != nil {
		return err
	}
	var found reply
	var n int
	_, err = pgx.ForEachRow(rows, []any{&n}, func() error {
		found.Seen.add(n)
		found.Count++
		return nil
	})
	if err != nil {
		return err
	}
	if err := checkOnce(total, left, found); err != nil {
		return fmt.Errorf("%s: %w", query, err)
	}
	return nil
}
