package worker_test

import (
	"context"
	"database/sql"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/rs/zerolog"

	"github.com/stintq/stint/worker"
)

const crashExitCode = 7

func init() { subprocesses["crash"] = drainAndCrash }

// drainAndCrash has its process exit at item 0, after the job's effect. Other jobs are slow
// enough to be running or claimed at that moment.
func drainAndCrash() error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	defer cancel()
	pool, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		return err
	}
	defer pool.Close()
	handler := inForm(form(os.Getenv("FORM")), pool, func() *sql.DB { return stdlib.OpenDBFromPool(pool) }, func(ctx context.Context, job formJob) error {
		err := job.effect(ctx)
		if err == nil && job.Payload.N == 0 {
			os.Exit(crashExitCode)
		}
		time.Sleep(5 * time.Millisecond)
		return err
	}, worker.Concurrency(4))
	w, err := worker.New(pool, worker.Config{Lease: 2 * time.Second, Logger: new(zerolog.Nop())}, handler)
	if err != nil {
		return err
	}
	return w.Drain(ctx)
}

func TestJobThatKillsItsProcess(t *testing.T) {
	forEach(t, allForms, func(r *rig, f form) {
		killer := r.enqueue(0)
		r.fill("items", 50)
		crashes := 0
		for ; crashes < 10; crashes++ {
			process := exec.CommandContext(r.Context(), os.Args[0])
			process.Env = append(os.Environ(), "STINT_TEST_PROCESS=crash", "DATABASE_URL="+r.url, "FORM="+string(f), "GORACE=atexit_sleep_ms=0")
			output, err := process.CombinedOutput()
			if err == nil {
				break
			}
			if process.ProcessState.ExitCode() != crashExitCode {
				r.Fatalf("%v: %s", err, output)
			}
		}

		if got, want := strconv.Itoa(crashes), f.pick("5", "5", "1"); got != want {
			r.Errorf("%s processes died, want %s", got, want)
		}
		r.expectJob(killer, f.pick("dead crashed crashes=5", "dead crashed crashes=5 duplicate", "dead outcome_unknown attempts=1 duplicate"))
		r.expect(f.pick("0", "5", "1"), `SELECT count(*) FROM effects WHERE n = 0`)
		if f == formAtMostOnce {
			// Any number may have run and not been recorded, but only the three other slots had jobs that were yet to.
			r.expect("true", `SELECT count(*) FILTER (WHERE (payload -> 'n')::integer NOT IN (SELECT n FROM effects)) <= 3
				AND bool_and(reason = 'outcome_unknown') FROM stint.dead_letters`)
		} else {
			r.expect("50 50", `SELECT count(*) || ' ' || (SELECT count(DISTINCT n) FROM effects WHERE n > 0) FROM stint.finished_jobs WHERE attempts = 1`)
		}
		// Whatever ran twice is marked, and only AtLeastOnce runs twice.
		r.expect("0", `SELECT count(*) FROM stint.all_jobs AS j
			WHERE (SELECT count(*) FROM effects WHERE n = (payload -> 'n')::integer) > 1 AND NOT (possible_duplicate AND $1)`, f == formAtLeastOnce)
	})
}
