package worker_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

// patience is how long a test waits for something that should happen at once.
const patience = 30 * time.Second

// subprocesses are what the test binary does, in place of testing, when STINT_TEST_PROCESS names one.
var subprocesses = map[string]func() error{}

func TestMain(m *testing.M) {
	if process := subprocesses[os.Getenv("STINT_TEST_PROCESS")]; process != nil {
		if err := process(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	code := testdb.Main(m)
	if err := goleak.Find(); err != nil && code == 0 {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

type item struct {
	N int `json:"n"`
}

var (
	items = jobs.NewQueue[item]("items")

	// atOnce makes retries all but immediate.
	atOnce = worker.Backoff(time.Microsecond, time.Microsecond)
)

const insertEffect = `INSERT INTO effects VALUES ($1)`

// A rig is a fresh database with a table, effects (n), for handlers to write to.
type rig struct {
	*testing.T
	url string
	// db is for the test, and pool for its workers. A test may replace pool before it starts one.
	db, pool *pgxpool.Pool
}

// newRig also marks the test as parallel.
func newRig(t *testing.T) *rig {
	t.Helper()
	t.Parallel()
	return rigAt(t, testdb.URL(t))
}

func rigAt(t *testing.T, url string) *rig {
	t.Helper()
	r := &rig{T: t, url: url, db: testdb.Connect(t, url), pool: testdb.Connect(t, url)}
	r.exec(`CREATE TABLE effects (n integer NOT NULL); GRANT ALL ON effects TO PUBLIC`)
	return r
}

// poolWith gives the rig's workers a pool with more settings, such as "pool_max_conns=4".
func (r *rig) poolWith(settings string) {
	r.Helper()
	separator := "?"
	if strings.Contains(r.url, "?") {
		separator = "&"
	}
	r.pool = testdb.Connect(r, r.url+separator+settings)
}

// poolFrom gives the rig's workers a pool made from config.
func (r *rig) poolFrom(config *pgxpool.Config) {
	r.Helper()
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		r.Fatal(err)
	}
	r.Cleanup(pool.Close)
	r.pool = pool
}

// wrapConns has each connection that is made from config go through wrap.
func wrapConns(config *pgxpool.Config, wrap func(net.Conn) net.Conn) {
	dial := config.ConnConfig.DialFunc
	config.ConnConfig.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return wrap(conn), nil
	}
}

func (r *rig) exec(sql string, args ...any) {
	r.Helper()
	testdb.Exec(r, r.db, sql, args...)
}

// await polls a query until it returns true.
func (r *rig) await(sql string, args ...any) {
	r.Helper()
	testdb.Await(r, r.db, sql, args...)
}

// begin runs sql in a transaction that stays open, to hold its locks.
func (r *rig) begin(sql string) pgx.Tx {
	r.Helper()
	tx := testdb.Begin(r, r.db)
	testdb.Exec(r, tx, sql)
	return tx
}

// expect checks the single value that a query returns, as text. A null is "".
func (r *rig) expect(want, sql string, args ...any) {
	r.Helper()
	if got := testdb.Value[string](r, r.db, `SELECT coalesce((`+sql+`)::text, '')`, args...); got != want {
		r.Errorf("%s %v\n got %s\nwant %s", sql, args, got, want)
	}
}

// enqueue adds item n to the queue items, and returns its job's id.
func (r *rig) enqueue(n int, options ...jobs.Option) int64 {
	r.Helper()
	ref, err := items.Enqueue(r.Context(), r.db, item{n}, options...)
	if err != nil {
		r.Fatal(err)
	}
	return ref.ID
}

// fill adds items 1 to n to a queue.
func (r *rig) fill(queue string, n int) {
	r.Helper()
	r.exec(`SELECT count(*) FROM stint.enqueue_many((
		SELECT jsonb_agg(jsonb_build_object('queue', $1::text, 'payload', jsonb_build_object('n', i)) ORDER BY i)
		FROM generate_series(1, $2::integer) AS i))`, queue, n)
}

// summary is a job in brief, such as "dead exhausted attempts=3" or "ready crashes=1 duplicate".
const summary = `concat_ws(' ', state, reason, 'attempts=' || nullif(attempts, 0), 'crashes=' || nullif(crashes, 0),
	CASE WHEN possible_duplicate THEN 'duplicate' END)`

func (r *rig) expectJob(id int64, want string) {
	r.Helper()
	r.expect(want, `SELECT `+summary+` FROM stint.all_jobs WHERE id = $1`, id)
}

// awaitJob waits until the job's summary is want.
func (r *rig) awaitJob(id int64, want string) {
	r.Helper()
	var got string
	if !eventually(func() bool {
		got = testdb.Value[string](r, r.db, `SELECT `+summary+` FROM stint.all_jobs WHERE id = $1`, id)
		return got == want
	}) {
		r.Fatalf("job %d is %q, want %q", id, got, want)
	}
}

// expectEffects checks the committed effects, in ascending order, such as "1 2 2".
func (r *rig) expectEffects(want string) {
	r.Helper()
	r.expect(want, `SELECT string_agg(n::text, ' ' ORDER BY n) FROM effects`)
}

// A probe is a worker whose events and log are kept.
type probe struct {
	*worker.Worker
	t *testing.T
	// cancel begins a stop, and done has Run's result.
	cancel context.CancelFunc
	done   chan error

	mu     sync.Mutex
	events []worker.Event
	log    []string
}

// newWorker makes a worker on r.pool. If the test fails, the end of its log is shown.
func (r *rig) newWorker(config worker.Config, handlers ...worker.Handler) *probe {
	r.Helper()
	p := &probe{t: r.T}
	theirs := config.OnEvent
	config.OnEvent = func(e worker.Event) {
		if theirs != nil {
			theirs(e)
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.events = append(p.events, e)
	}
	if config.Logger == nil {
		config.Logger = new(zerolog.New(p).With().Timestamp().Logger())
	}
	var err error
	if p.Worker, err = worker.New(r.pool, config, handlers...); err != nil {
		r.Fatal(err)
	}
	r.Cleanup(func() {
		if p.mu.Lock(); r.Failed() && len(p.log) > 0 {
			r.Log("the worker's log ends:\n", strings.Join(p.log[max(len(p.log)-8, 0):], ""))
		}
		p.mu.Unlock()
	})
	return p
}

// start runs a worker until it is stopped or the test ends.
func (r *rig) start(config worker.Config, handlers ...worker.Handler) *probe {
	r.Helper()
	p := r.newWorker(config, handlers...)
	ctx, cancel := context.WithCancel(context.Background())
	p.cancel, p.done = cancel, make(chan error, 1)
	go func() {
		p.done <- p.Run(ctx)
		close(p.done)
	}()
	r.Cleanup(func() {
		if err := p.stop(); err != nil {
			r.Errorf("Run: %v", err)
		}
	})
	return p
}

// drain runs a worker until no job is due or running.
func (r *rig) drain(config worker.Config, handlers ...worker.Handler) *probe {
	r.Helper()
	p := r.newWorker(config, handlers...)
	ctx, cancel := context.WithTimeout(r.Context(), 2*patience)
	defer cancel()
	if err := p.Drain(ctx); err != nil {
		r.Fatalf("Drain: %v", err)
	}
	return p
}

// stop returns Run's result the first time, and nil after that.
func (p *probe) stop() error {
	p.t.Helper()
	p.cancel()
	return within(p.t, p.done)
}

func (p *probe) Write(line []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.log = append(p.log, string(line))
	return len(line), nil
}

// logged returns the log's lines in which a field has the given value.
func (p *probe) logged(field, value string) (lines []map[string]any) {
	p.t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, text := range p.log {
		var line map[string]any
		if err := json.Unmarshal([]byte(text), &line); err != nil {
			p.t.Fatalf("%s: %v", text, err)
		}
		if line[field] == value {
			lines = append(lines, line)
		}
	}
	return lines
}

func (p *probe) seen() []worker.Event {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.events)
}

// awaitEvent returns the first event of a kind for a job.
func (p *probe) awaitEvent(id int64, kind worker.EventKind) worker.Event {
	p.t.Helper()
	at := -1
	if !eventually(func() bool {
		at = slices.IndexFunc(p.seen(), func(e worker.Event) bool { return e.Job.ID == id && e.Kind == kind })
		return at >= 0
	}) {
		p.t.Fatalf("job %d had no %s event", id, kind)
	}
	return p.seen()[at]
}

// expectEvents checks a job's events so far, such as "started retried".
func (p *probe) expectEvents(id int64, want string) {
	p.t.Helper()
	var kinds []string
	for _, e := range p.seen() {
		if e.Job.ID == id {
			kinds = append(kinds, string(e.Kind))
		}
	}
	// An ending is reported once it has committed, so the next attempt's start may come just before it.
	wanted := strings.Fields(want)
	for i := 1; i+1 < min(len(kinds), len(wanted)); i++ {
		if kinds[i] == "started" && wanted[i] != "started" && wanted[i+1] == "started" {
			kinds[i], kinds[i+1] = kinds[i+1], kinds[i]
		}
	}
	if got := strings.Join(kinds, " "); got != want {
		p.t.Errorf("job %d had the events %q, want %q", id, got, want)
	}
}

// A latch holds handlers until the test opens it, or ends.
type latch struct {
	// reached gets a value each time a handler calls wait.
	reached chan struct{}
	opened  chan struct{}
	open    func()
}

func newLatch(t *testing.T) *latch {
	l := &latch{reached: make(chan struct{}, 10_000), opened: make(chan struct{})}
	l.open = sync.OnceFunc(func() { close(l.opened) })
	context.AfterFunc(t.Context(), l.open)
	return l
}

// wait ignores the handler's context.
func (l *latch) wait() {
	l.reached <- struct{}{}
	<-l.opened
}

// within receives from a channel, or fails the test.
func within[T any](t *testing.T, c <-chan T) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(patience):
		t.Fatalf("nothing arrived within %v", patience)
		panic("unreachable")
	}
}

// eventually polls a condition, and reports whether it came true in time.
func eventually(ok func() bool) bool {
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; !ok(); pause = min(2*pause, 25*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}
