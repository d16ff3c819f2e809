package worker_test

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/rs/zerolog"

	"github.com/stintq/stint/worker"
)

func init() { subprocesses["lock"] = lockAndRun }

// lockAndRun has a handler lock the row of effects, and then run $STATEMENT.
func lockAndRun() error {
	ctx := context.Background()
	pool, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		return err
	}
	timeout, err := time.ParseDuration(os.Getenv("TIMEOUT"))
	if err != nil {
		return err
	}
	w, err := worker.New(pool, worker.Config{Logger: new(zerolog.Nop())},
		inForm(form(os.Getenv("FORM")), pool, func() *sql.DB { return stdlib.OpenDBFromPool(pool) }, func(ctx context.Context, job formJob) error {
			return errors.Join(job.exec(ctx, `UPDATE effects SET n = 2`), job.exec(ctx, os.Getenv("STATEMENT")))
		}, worker.Timeout(timeout), atOnce))
	if err != nil {
		return err
	}
	return w.Run(ctx)
}

func TestServerFreesTheLocksOfAWorkerThatIsGone(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		form               form
		signal             syscall.Signal
		timeout, statement string
	}{
		"killed in a statement": {formTx, syscall.SIGKILL, "1h", `SELECT pg_sleep(600)`},
		"frozen in a statement": {formSQL, syscall.SIGSTOP, "2s", `SELECT pg_sleep(600)`},
		"frozen in a result":    {formTx, syscall.SIGSTOP, "2s", `SELECT pg_sleep(0.01), repeat('x', 1000000) FROM generate_series(1, 10000)`},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.exec(`INSERT INTO effects VALUES (1)`)
			r.enqueue(1)
			process := exec.CommandContext(r.Context(), os.Args[0])
			process.Env = append(os.Environ(), "STINT_TEST_PROCESS=lock", "DATABASE_URL="+r.url,
				"FORM="+string(c.form), "TIMEOUT="+c.timeout, "STATEMENT="+c.statement)
			if err := process.Start(); err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = process.Wait() })
			r.await(`SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND state = 'active' AND query = $1)`, c.statement)
			if err := process.Process.Signal(c.signal); err != nil {
				t.Fatal(err)
			}
			r.await(`SELECT EXISTS (SELECT FROM effects WHERE n = 1 FOR UPDATE SKIP LOCKED)`)
		})
	}
}
