package deploy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/flow"
	"github.com/stintq/stint/internal/cli/handler"
	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

const acknowledgeSQL = `SELECT stint.acknowledge($1)`

// A desk is a transactional http queue, q, whose requests the test answers by hand.
type desk struct {
	*testing.T
	url      string
	pool     *pgxpool.Pool
	requests chan *request
	worker   *runningWorker
}

type request struct {
	lease string
	// status takes the reply. Zero breaks the connection.
	status chan int
}

func newDesk(t *testing.T, config worker.Config, options ...worker.Option) *desk {
	t.Parallel()
	d := &desk{T: t, url: testdb.URL(t)}
	d.pool = testdb.Connect(t, withParameter(t, d.url, "pool_max_conns", "10"))
	testdb.Exec(t, d.pool, `CREATE TABLE ledger (account text, cents bigint); GRANT INSERT ON ledger TO PUBLIC`)
	d.work(config, options...)
	return d
}

// work starts a worker, and from then on the desk gets that worker's requests alone.
func (d *desk) work(config worker.Config, options ...worker.Option) {
	requests := make(chan *request, 100)
	d.requests = requests
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		in := &request{r.Header.Get("Stint-Lease"), make(chan int, 1)}
		requests <- in
		select {
		case status := <-in.status:
			if status == 0 {
				panic(http.ErrAbortHandler)
			}
			http.Error(w, "the lease was "+in.lease, status)
		case <-r.Context().Done():
		}
	}))
	d.Cleanup(server.Close)
	config.ShutdownGrace = time.Millisecond
	h := &handler.HTTP{URL: parseURL(d.T, server.URL), Guarantee: "transactional"}
	d.worker = startWorker(d.T, d.pool, config, h.Handler("q", append(options, worker.Backoff(time.Millisecond, time.Millisecond))...))
}

func (d *desk) next() *request {
	d.Helper()
	select {
	case r := <-d.requests:
		return r
	case <-time.After(patience):
		d.Fatal("no request came")
		return nil
	}
}

func (d *desk) start() *request {
	testdb.Exec(d, d.pool, `SELECT stint.enqueue('q')`)
	return d.next()
}

// write begins a transaction that has made the job's effect.
func (d *desk) write() pgx.Tx {
	tx := testdb.Begin(d, d.pool)
	testdb.Exec(d, tx, `INSERT INTO ledger VALUES ('savings', 1)`)
	return tx
}

func (d *desk) commit(r *request) {
	d.Helper()
	tx := d.write()
	testdb.Exec(d, tx, acknowledgeSQL, r.lease)
	check(d, tx.Commit(d.Context()))
}

func (d *desk) refuses(db testdb.DB, want, sql string, args ...any) {
	d.Helper()
	_, err := db.Exec(d.Context(), sql, args...)
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || !strings.Contains(refusal.Code+" "+refusal.Message, want) {
		d.Fatalf("%s gave %v, want %s", sql, err, want)
	}
}

// finish stops the worker, which has then recorded everything.
func (d *desk) finish(want string) {
	d.Helper()
	d.worker.stop()
	expect(d.T, d.pool, want, `SELECT concat_ws(' ', (SELECT count(*) FROM ledger), string_agg(state, ' ' ORDER BY id), bool_or(possible_duplicate)) FROM stint.all_jobs`)
}

func TestAnAcknowledgedJobSucceedsWhateverTheReply(t *testing.T) {
	for _, status := range []int{200, 400, 500, 0} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			events := make(chan worker.Event, 10)
			d := newDesk(t, worker.Config{OnEvent: func(e worker.Event) { events <- e }})
			r := d.start()
			d.commit(r)
			r.status <- status
			if started, ended := <-events, <-events; started.Kind != worker.EventStarted || ended.Kind != worker.EventSucceeded {
				t.Errorf("the worker reported %s, then %s", started.Kind, ended.Kind)
			}
			d.refuses(d.write(), "ST410", acknowledgeSQL, r.lease)
			d.finish("1 succeeded f")
		})
	}
}

func TestEachEndingFencesAnOpenTransaction(t *testing.T) {
	for name, c := range map[string]struct {
		end  func(*desk, *request)
		want string
	}{
		"a failure": {func(_ *desk, r *request) { r.status <- 500 }, "1 succeeded f"},
		"a timeout": {func(d *desk, _ *request) {
			testdb.Await(d, d.pool, `SELECT errors::text LIKE '%timed out%' FROM stint.jobs`)
			d.worker.stop()
			d.work(worker.Config{}) // The attempt that commits must not time out too.
		}, "1 succeeded f"},
		"a lost lease": {func(d *desk, _ *request) {
			testdb.Exec(d, d.pool, `SELECT stint._rescue_job(id, _lease_token, leased_until) FROM stint.jobs`)
		}, "1 succeeded f"},
		"a refusal":     {func(_ *desk, r *request) { r.status <- 400 }, "0 dead f"},
		"a cancel":      {func(d *desk, _ *request) { testdb.Exec(d, d.pool, `SELECT stint.cancel(1)`) }, "0 cancelled f"},
		"a forced stop": {func(d *desk, _ *request) { d.worker.stop() }, "0 ready f"},
		"a bare 200":    {func(_ *desk, r *request) { r.status <- 200 }, "0 dead t"},
	} {
		t.Run(name, func(t *testing.T) {
			timeout := time.Minute
			if name == "a timeout" {
				timeout = time.Second
			}
			d := newDesk(t, worker.Config{}, worker.Timeout(timeout))
			first, stale, log := d.start(), d.write(), &d.worker.log
			c.end(d, first)
			var second *request
			if strings.Contains(c.want, "succeeded") {
				second = d.next()
			} else {
				testdb.Await(t, d.pool, `SELECT state <> 'running' FROM stint.all_jobs`)
			}
			d.refuses(stale, "ST410", acknowledgeSQL, first.lease)
			if second != nil {
				d.commit(second)
			}
			d.finish(c.want)
			if name == "a bare 200" {
				expect(t, d.pool, "outcome_unknown t", `SELECT concat_ws(' ', reason, last_error LIKE '%SELECT stint.acknowledge($1)%') FROM stint.dead_letters`)
			}
			if kept := testdb.Value[string](t, d.pool, `SELECT j::text FROM stint.all_jobs AS j`) + log.String(); strings.Contains(kept, first.lease) {
				t.Errorf("the lease is in %s", kept)
			}
		})
	}
}

func TestAJobAloneWaitsForTheTransactionThatAcknowledgedIt(t *testing.T) {
	for _, commits := range []bool{true, false} {
		t.Run(fmt.Sprint(commits), func(t *testing.T) {
			d := newDesk(t, worker.Config{})
			r, open := d.start(), d.write()
			testdb.Exec(t, open, acknowledgeSQL, r.lease)
			r.status <- 500
			other := d.start()
			d.commit(other)
			other.status <- 200
			expect(t, d.pool, "running", `SELECT state FROM stint.all_jobs WHERE id = 1`)
			expect(t, d.pool, fmt.Sprint(open.Conn().PgConn().PID()), `SELECT stint._server_facts() #>> '{acknowledgers, 0, name}'`)

			// A proxy has sent the request again.
			twin, refused := d.write(), make(chan error)
			go func() {
				_, err := twin.Exec(t.Context(), acknowledgeSQL, r.lease)
				refused <- errors.Join(err, twin.Rollback(t.Context()))
			}()
			testdb.AwaitBlocked(t, d.pool)
			if commits {
				check(t, open.Commit(t.Context()))
				if err := <-refused; err == nil {
					t.Error("both copies of a request could acknowledge")
				}
			} else {
				check(t, open.Rollback(t.Context()))
				<-refused
				d.commit(d.next())
			}
			d.finish("2 succeeded succeeded f")
		})
	}
}

func TestABadLeaseSaysWhatIsWrong(t *testing.T) {
	d := newDesk(t, worker.Config{})
	testdb.Exec(t, d.pool, `SELECT stint.enqueue('q'), stint.enqueue('q')`)
	one, two := d.next(), d.next()
	expect(t, d.pool, "1", `SELECT count(DISTINCT _lease_token) FROM stint.jobs`)
	// The first job's proof under the second's id, with a checksum that fits.
	forged := testdb.Value[string](t, d.pool, `SELECT b || left(encode(sha256(b::bytea), 'hex'), 4) FROM concat($1::text, $2::text) AS b`,
		two.lease[:1], one.lease[1:len(one.lease)-4])
	for lease, want := range map[any]string{
		nil: "the lease is empty", "": "the lease is empty", "undefined": "no lease", one.lease[:30]: "cut or changed",
		"9" + one.lease: "cut or changed", one.lease + "\n": "cut or changed", forged: "ST410",
	} {
		d.refuses(d.pool, want, acknowledgeSQL, lease)
	}
	d.refuses(testdb.New(t), "another database", acknowledgeSQL, one.lease)
	operator := testdb.Connect(t, testdb.Role(t, d.url, "operator"))
	d.refuses(operator, "42501", `TABLE stint._lease_key`)
	d.refuses(operator, "42501", `SELECT stint._lease_text(id, _lease_token) FROM stint.jobs`)
	d.finish("0 ready ready f")
}

func TestAcknowledgeRefusesToRunAloneInAutocommit(t *testing.T) {
	d := newDesk(t, worker.Config{})
	r := d.start()
	for _, mode := range []pgx.QueryExecMode{pgx.QueryExecModeCacheStatement, pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol} {
		d.refuses(d.pool, "autocommit", acknowledgeSQL, mode, r.lease)
	}
	testdb.Exec(t, d.pool, `CREATE FUNCTION post(lease text) RETURNS void LANGUAGE sql
		AS $$ SELECT stint.acknowledge(lease); INSERT INTO ledger VALUES ('savings', 1) $$`)
	testdb.Exec(t, d.pool, `SELECT post($1)`, r.lease)

	// A job may find that it has nothing to write.
	testdb.Exec(t, d.pool, `BEGIN; SELECT stint.acknowledge('`+d.start().lease+`'); COMMIT`)
	tx := testdb.Begin(t, d.pool)
	testdb.Exec(t, tx, `SET CONSTRAINTS ALL IMMEDIATE`)
	testdb.Exec(t, tx, acknowledgeSQL, d.start().lease)
	check(t, tx.Commit(t.Context()))
	d.finish("1 succeeded succeeded succeeded f")
}

func TestAcknowledgeAsTheManualShows(t *testing.T) {
	d := newDesk(t, worker.Config{})
	page, err := os.ReadFile(filepath.Join(repository, "docs/any-language.md"))
	check(t, err)
	statements := strings.Split(string(regexp.MustCompile("(?s)```sql\n(.*?);\n```").FindSubmatch(page)[1]), ";\n")
	producer := parseURL(t, testdb.Role(t, d.url, "producer")).User.Username()
	conn, err := pgx.Connect(t.Context(), withParameter(t, pgBouncer(t, d.url, "transaction", 2), "default_query_exec_mode", "exec"))
	check(t, err)
	defer conn.Close(t.Context())
	for _, level := range []string{"READ COMMITTED", "SERIALIZABLE"} {
		r := d.start()
		for _, statement := range statements {
			switch {
			case statement == "BEGIN":
				testdb.Exec(t, conn, `BEGIN ISOLATION LEVEL `+level+`; SET LOCAL ROLE `+producer)
			case strings.Contains(statement, "$1"):
				testdb.Exec(t, conn, statement, r.lease)
			default:
				testdb.Exec(t, conn, statement)
			}
		}
	}
	d.finish("2 succeeded succeeded f")
}

func TestWhatFollowsAnAcknowledgementIsAsAfterAGoHandler(t *testing.T) {
	d := newDesk(t, worker.Config{})
	queue, orders := jobs.NewQueue[int]("q"), jobs.NewQueue[int]("orders")
	startWorker(t, d.pool, worker.Config{}, flow.Handler(orders, func(ctx context.Context, f *flow.Flow, job *worker.Job[int]) error {
		result, err := flow.Call[string](ctx, f, "post", queue, 1, flow.With(jobs.OrderingKey("k")))
		job.SetResult(result)
		return err
	}))
	testdb.Exec(t, d.pool, `SELECT stint.enqueue('orders', '1', tenant => 'acme')`)
	r := d.next()
	testdb.Exec(t, d.pool, `SELECT stint.enqueue('q', ordering_key => 'k'), stint.enqueue('q', options => '{"after": [2]}')`)

	tx := testdb.Begin(t, d.pool)
	testdb.Exec(t, tx, acknowledgeSQL, r.lease)
	testdb.Exec(t, tx, `SELECT stint.enqueue('mail'), stint.acknowledge($1, '"entry 7"'), stint.acknowledge($1)`, r.lease)
	check(t, tx.Commit(t.Context()))
	d.commit(d.next())
	d.commit(d.next())
	testdb.Await(t, d.pool, `SELECT result = '"entry 7"' FROM stint.all_jobs WHERE id = 1`)
	expect(t, d.pool, "(acme,1)", `SELECT (tenant, correlation_id) FROM stint.all_jobs WHERE queue = 'mail'`)
	d.finish("2 succeeded succeeded succeeded succeeded ready f")
}
