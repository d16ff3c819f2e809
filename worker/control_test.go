package worker_test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/rs/zerolog"

	"github.com/stintq/stint/inspect"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

func TestRankDecidesAContestedSlot(t *testing.T) {
	r := newRig(t)
	var order []string
	handler := func(queue string, rank int) worker.Handler {
		r.fill(queue, 5)
		return worker.AtMostOnce(jobs.NewQueue[item](queue), func(_ context.Context, job *worker.Job[item]) error {
			order = append(order, job.Queue)
			return nil
		}, worker.Rank(rank))
	}
	r.drain(worker.Config{Concurrency: 1}, handler("a", 1), handler("b", -1), handler("c", 0))
	if got := strings.Join(order, ""); got != "bbbbbcccccaaaaa" {
		t.Errorf("the jobs ran as %s", got)
	}
}

func TestStrictRefusesAnUnknownField(t *testing.T) {
	r := newRig(t)
	r.exec(`SELECT stint.enqueue('items', '{"n": 1}'), stint.enqueue('items', '{"n": 2, "m": 3}')`)
	r.drain(worker.Config{}, worker.AtLeastOnce(items, func(context.Context, *worker.Job[item]) error { return nil }, worker.Strict()))
	r.expectJob(1, "succeeded attempts=1")
	r.expectJob(2, "dead undecodable attempts=1")
}

func TestSerializableHandlersRerunAConflictUncharged(t *testing.T) {
	r := newRig(t)
	r.fill("items", 2)
	// Each inserts only if the table is empty, and both look before either commits.
	var looked sync.WaitGroup
	var calls atomic.Int32
	looked.Add(2)
	r.drain(worker.Config{}, worker.Transactional(items, func(ctx context.Context, tx pgx.Tx, job *worker.Job[item]) error {
		var n int
		err := tx.QueryRow(ctx, `SELECT count(*) FROM effects`).Scan(&n)
		if calls.Add(1) <= 2 {
			looked.Done()
			looked.Wait()
		}
		if err == nil && n == 0 {
			job.SetResult("inserted")
			_, err = tx.Exec(ctx, insertEffect, 1)
		}
		return err
	}, worker.Isolation(pgx.Serializable), worker.MaxAttempts(1)))
	r.expectEffects("1")
	r.expect("2 1", `SELECT count(*) || ' ' || count(result) FROM stint.finished_jobs WHERE attempts = 1 AND errors IS NULL`)
}

func TestRenewalsAndCheckpointsNeverConflictWithAnIsolatedHandler(t *testing.T) {
	r := newRig(t)
	db := stdlib.OpenDBFromPool(r.pool)
	defer db.Close()
	r.exec(`SELECT stint.enqueue('items'), stint.enqueue('sql')`)
	held := newLatch(t)
	work := func(ctx context.Context, job *worker.Job[item], level string, err error) error {
		job.SetResult(level)
		err = errors.Join(err, job.Checkpoint(ctx, "half"), job.Progress(ctx, 1, 2))
		held.wait()
		return err
	}
	const levelSQL = `SELECT current_setting('transaction_isolation')`
	// So short a lease may run out before its handler has locked the job. Until then nobody may rescue.
	rescuing := r.begin(`SELECT pg_advisory_xact_lock(1937008947, 0)`)
	p := r.start(worker.Config{Lease: 300 * time.Millisecond},
		worker.Transactional(items, func(ctx context.Context, tx pgx.Tx, job *worker.Job[item]) error {
			var level string
			err := tx.QueryRow(ctx, levelSQL).Scan(&level)
			return work(ctx, job, level, err)
		}, worker.Isolation(pgx.RepeatableRead)),
		worker.TransactionalSQL(jobs.NewQueue[item]("sql"), db, func(ctx context.Context, tx *sql.Tx, job *worker.Job[item]) error {
			var level string
			err := tx.QueryRowContext(ctx, levelSQL).Scan(&level)
			return work(ctx, job, level, err)
		}, worker.Isolation(pgx.Serializable)))
	held.awaitReached(t, 2)
	r.commit(rescuing)
	r.await(`SELECT count(*) = 2 FROM stint.jobs WHERE leased_until < now() - interval '600 ms'
		AND stint._get(id) @> '{"checkpoint": "half", "progress": {"done": 1, "total": 2}}'`)
	held.open()
	for id := range int64(2) {
		p.awaitEvent(id+1, worker.EventSucceeded)
		p.expectEvents(id+1, "started succeeded")
	}
	r.expect(`"repeatable read" "serializable"`, `SELECT string_agg(result::text, ' ' ORDER BY id) FROM stint.finished_jobs`)
}

func TestIsolationNeedsATransaction(t *testing.T) {
	r := newRig(t)
	_, err := worker.New(r.pool, worker.Config{}, worker.AtLeastOnce(items, func(context.Context, *worker.Job[item]) error { return nil }, worker.Isolation(pgx.Serializable)))
	if !errors.Is(err, jobs.ErrInvalid) || !strings.Contains(err.Error(), "Isolation") {
		t.Errorf("got %v", err)
	}
}

func TestProgressInATightLoopIsCoalesced(t *testing.T) {
	r := newRig(t)
	r.exec(`CREATE FUNCTION count_write() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO public.effects VALUES (1); RETURN NULL; END';
		CREATE TRIGGER count AFTER INSERT OR UPDATE ON stint._progress FOR EACH ROW EXECUTE FUNCTION count_write()`)
	id, held := r.enqueue(1), newLatch(t)
	p := r.start(worker.Config{}, worker.AtLeastOnce(items, func(ctx context.Context, job *worker.Job[item]) error {
		for i := range 100_000 {
			if err := job.Progress(ctx, i+1, 200_000); err != nil {
				return err
			}
		}
		held.wait()
		return nil
	}))
	if !eventually(func() bool {
		job, err := jobs.Get(t.Context(), r.db, id)
		return err == nil && job.Progress == jobs.JobProgress{Done: 100_000, Total: 200_000}
	}) {
		t.Fatal("the progress never showed")
	}
	r.expect("true", `SELECT count(*) < 100 FROM effects`)
	held.open()
	p.awaitEvent(id, worker.EventSucceeded)
	r.expect("false", `SELECT stint._get($1) ? 'progress'`, id)
	r.exec(`SELECT stint._prune(10)`)
	r.await(`SELECT count(*) = 0 FROM stint._progress, stint._prune(10)`)
}

func TestATimeoutAfterANewCheckpointUsesNoAttempt(t *testing.T) {
	r := newRig(t)
	advancing, stuck := r.enqueue(1), r.enqueue(2)
	r.start(worker.Config{}, worker.AtLeastOnce(items, func(ctx context.Context, job *worker.Job[item]) error {
		page := len(job.LastCheckpoint) - 1
		if job.ID == stuck {
			page = 0
		} else if page == 4 {
			return nil
		}
		if err := job.Checkpoint(context.WithoutCancel(ctx), strings.Repeat("x", max(page, 0))); err != nil {
			return err
		}
		<-ctx.Done()
		return ctx.Err()
	}, worker.Timeout(100*time.Millisecond), worker.MaxAttempts(1), atOnce))
	r.awaitJob(advancing, "succeeded attempts=1 duplicate")
	r.awaitJob(stuck, "dead exhausted attempts=1 duplicate")
}

type lockedBuffer struct {
	sync.Mutex
	bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.Buffer.Write(p)
}

func TestLogsGoToTheApplicationsSlogHandler(t *testing.T) {
	r := newRig(t)
	r.exec(`SELECT setval('stint._job_ids', 9007199254740992); SELECT stint.enqueue('items')`)
	var out lockedBuffer
	w, err := worker.New(r.pool, worker.Config{LogHandler: slog.NewTextHandler(&out, nil)},
		worker.AtLeastOnce(items, func(ctx context.Context, _ *worker.Job[item]) error {
			worker.Slog(ctx).Info("by slog", "rows", 3)
			worker.Slog(ctx).Debug("hidden")
			zerolog.Ctx(ctx).Warn().Msg("by zerolog")
			return worker.Permanent(errors.New("boom"))
		}))
	if err = errors.Join(err, w.Drain(t.Context())); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		`level=INFO msg="by slog" job_id=9007199254740993 queue=items attempt=1 correlation_id=9007199254740993 rows=3`,
		`level=WARN msg="by zerolog" attempt=1 correlation_id=9007199254740993 job_id=9007199254740993`, `level=ERROR msg="job is a dead letter"`,
	} {
		if !strings.Contains(out.String(), want) || strings.Contains(out.String(), "hidden") {
			t.Errorf("the log lacks %s:\n%s", want, out.String())
		}
	}
}

func TestKeptLogsStayWithEachAttemptUntilErased(t *testing.T) {
	r := newRig(t)
	id, other := r.enqueue(1), r.enqueue(2)
	p := r.drain(worker.Config{}, worker.Transactional(items, func(ctx context.Context, _ pgx.Tx, job *worker.Job[item]) error {
		if job.Attempt == 1 {
			worker.Slog(ctx).Info("first", "rows", 3)
			return errors.New("again")
		}
		for i := range 100 {
			zerolog.Ctx(ctx).Info().Int("line", i).Msg(strings.Repeat("é\x00", 500))
		}
		return nil
	}, worker.KeepLogs(), atOnce))
	logs, err := inspect.Logs(t.Context(), r.db, id)
	if err != nil || len(logs) != 2 {
		t.Fatalf("got %d logs and %v", len(logs), err)
	}
	if first, second := logs[0].Text, logs[1].Text; !strings.HasSuffix(first, "level=INFO msg=first rows=3\n") || logs[1].Attempt != 2 ||
		len(second) > 64<<10 || !strings.HasPrefix(second, "[earlier lines are cut]\n") || !strings.HasSuffix(second, "line=99\n") {
		t.Errorf("got %q and %d bytes, %.40q", first, len(second), second)
	}
	if lines := p.logged("message", "first"); len(lines) != 2 || lines[0]["queue"] != "items" || lines[0]["rows"] != 3.0 {
		t.Errorf("the worker's own log has %v", lines)
	}
	r.exec(fmt.Sprintf(`SELECT stint.erase(%d); DELETE FROM stint.finished_jobs WHERE id = %d`, id, other))
	r.expect("0", `SELECT count(*) FROM stint.logs`)
}

func TestHealthTellsAStuckLoopFromAnOutage(t *testing.T) {
	r := newRig(t)
	blocked := newLatch(t)
	p := r.start(worker.Config{Lease: 300 * time.Millisecond, OnEvent: func(e worker.Event) {
		if e.Kind == worker.EventSucceeded {
			blocked.wait()
		}
	}}, worker.AtLeastOnce(items, func(context.Context, *worker.Job[item]) error { return nil }))
	await := func(want worker.Health) {
		t.Helper()
		if !eventually(func() bool { return p.Health() == want }) {
			t.Fatalf("got %+v, want %+v", p.Health(), want)
		}
	}
	await(worker.Health{Live: true, Connected: true})
	r.enqueue(1)
	await(worker.Health{Stuck: "record outcomes", Connected: true})
	blocked.open()
	await(worker.Health{Live: true, Connected: true})

	allow := r.cutOff()
	await(worker.Health{Live: true})
	allow()
	await(worker.Health{Live: true, Connected: true})
	if err := p.stop(); err != nil || p.Health() != (worker.Health{}) {
		t.Errorf("after the stop: %+v, %v", p.Health(), err)
	}
}

// cutOff ends every session of the rig's database, and lets no new one in until allow is called.
func (r *rig) cutOff() (allow func()) {
	config := r.db.Config().ConnConfig.Copy()
	name := config.Database
	config.Database = "postgres"
	admin, err := pgx.ConnectConfig(r.Context(), config)
	if err != nil {
		r.Fatal(err)
	}
	r.Cleanup(func() { _ = admin.Close(context.Background()) })
	run := func(sql string) {
		if _, err := admin.Exec(r.Context(), sql); err != nil {
			r.Fatal(err)
		}
	}
	run(`ALTER DATABASE ` + name + ` ALLOW_CONNECTIONS false`)
	run(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '` + name + `'`)
	return func() { run(`ALTER DATABASE ` + name + ` ALLOW_CONNECTIONS true`) }
}

func TestManyProducersOfOneUniqueKeyNeverMakeTwoLiveJobs(t *testing.T) {
	r := newRig(t)
	var running, ran atomic.Int32
	r.start(worker.Config{}, worker.AtLeastOnce(items, func(ctx context.Context, _ *worker.Job[item]) error {
		defer running.Add(-1)
		var live int
		if err := r.pool.QueryRow(ctx, `SELECT count(*) FROM stint.jobs`).Scan(&live); running.Add(1) > 1 || err == nil && live > 1 {
			t.Errorf("%d jobs are live", live)
		}
		ran.Add(1)
		return nil
	}))
	var producers sync.WaitGroup
	for range 4 {
		producers.Go(func() {
			for ran.Load() < 30 && !t.Failed() {
				ref, err := items.Enqueue(t.Context(), r.db, item{}, jobs.UniqueKey("k"))
				if err == nil {
					_, err = jobs.Get(t.Context(), r.db, ref.ID)
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	producers.Wait()
}

func TestJobsThatAHandlerEnqueuesInheritItsTenant(t *testing.T) {
	r := newRig(t)
	r.enqueue(1, jobs.Tenant("acme"))
	children := jobs.NewQueue[string]("children")
	r.drain(worker.Config{}, worker.Transactional(items, func(ctx context.Context, tx pgx.Tx, _ *worker.Job[item]) error {
		_, inSQL := tx.Exec(ctx, `SELECT stint.enqueue('children')`)
		_, onPool := children.Enqueue(ctx, r.db, "", jobs.IdempotencyKey("k"))
		_, many := children.EnqueueMany(ctx, tx, make([]jobs.Item[string], 1))
		_, named := children.Enqueue(ctx, tx, "", jobs.Tenant("other"))
		return errors.Join(inSQL, onPool, many, named)
	}))
	r.expect("acme acme acme other", `SELECT string_agg(tenant, ' ' ORDER BY id) FROM stint.jobs`)
}

func TestDrainFollowsAGraphAndLeavesWhatADeadLetterHolds(t *testing.T) {
	r := newRig(t)
	sum := r.enqueue(0, jobs.After(r.enqueue(2), r.enqueue(0, jobs.After(r.enqueue(3)))))
	held := r.enqueue(0, jobs.After(r.enqueue(-1)))
	r.drain(worker.Config{}, worker.Transactional(items, func(ctx context.Context, tx pgx.Tx, job *worker.Job[item]) error {
		total := job.Payload.N
		for blocker, err := range jobs.Blockers(ctx, tx, job.ID) {
			var n int
			if _, scanErr := fmt.Sscan(string(blocker.Result), &n); err != nil || scanErr != nil {
				return errors.Join(err, scanErr)
			}
			total += n
		}
		if job.SetResult(total); total < 0 {
			return worker.Permanent(errors.New("negative"))
		}
		return nil
	}))
	r.expect("5", `SELECT result FROM stint.finished_jobs WHERE id = $1`, sum)
	r.expectJob(held, "waiting")
}
