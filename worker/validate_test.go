package worker_test

import (
	"context"
	"encoding/json"
	"errors"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

func TestValidateOptionTakesOneJobOutOfItsBatch(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	testdb.Exec(t, pool, `SELECT stint.enqueue('numbers', to_jsonb(n)) FROM generate_series(1, 3) AS n`)
	w, err := worker.New(pool, worker.Config{}, worker.TransactionalBatch(jobs.NewQueue[int]("numbers"), 10,
		func(context.Context, pgx.Tx, []*worker.Job[int]) error { return nil },
		worker.Validate(func(payload json.RawMessage) error {
			if string(payload) == "2" {
				return errors.New("it is even")
			}
			return nil
		})))
	if err != nil {
		t.Fatal(err)
	}
	if err := w.Drain(t.Context()); err != nil {
		t.Fatal(err)
	}
	got := testdb.Value[string](t, pool, `SELECT concat_ws(' ', payload, reason, last_error, (SELECT count(*) FROM stint.finished_jobs)) FROM stint.dead_letters`)
	if want := "2 undecodable the payload is not valid: it is even 2"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
