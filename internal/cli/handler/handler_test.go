package handler

import (
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/internal/secret"
	"github.com/stintq/stint/worker"
)

func TestMain(m *testing.M) { testdb.Main(m) }

const token = "s3cr3t-t0k3n"

// slowRetry leaves a job that failed waiting, however slow the machine.
var slowRetry = worker.Backoff(time.Hour, time.Hour)

func secrets() *secret.Set {
	var s secret.Set
	s.Add("${TOKEN}", token)
	return &s
}

func enqueue(t *testing.T, pool *pgxpool.Pool, queue, payload string) int64 {
	t.Helper()
	return testdb.Value[int64](t, pool, `SELECT stint.enqueue($1, $2::text::jsonb)`, queue, payload)
}

func drain(t *testing.T, pool *pgxpool.Pool, handlers ...worker.Handler) {
	t.Helper()
	w, err := worker.New(pool, worker.Config{Logger: new(zerolog.Nop())}, handlers...)
	if err == nil {
		err = w.Drain(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
}

// outcome is a job's state or, if it is dead, the reason; then its result or last error.
func outcome(t *testing.T, pool *pgxpool.Pool, id int64) string {
	t.Helper()
	return testdb.Value[string](t, pool, `
		SELECT concat_ws(' ', coalesce(d.reason, j.state), CASE WHEN j.state = 'succeeded' THEN j.result::text ELSE j.last_error END)
		FROM stint.all_jobs AS j LEFT JOIN stint.dead_letters AS d USING (id) WHERE id = $1::bigint`, id)
}

var onceIf = map[bool]Guarantee{true: "at-most-once", false: "at-least-once"}
