package worker_test

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

func TestJobKeepsItsOptionsThroughAReplay(t *testing.T) {
	r := newRig(t)
	runAt := time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC)
	id := r.enqueue(7, jobs.IdempotencyKey("order-42"), jobs.RunAt(runAt), jobs.Priority(-3), jobs.MaxAttempts(2),
		jobs.CorrelationID("request-1"), jobs.Metadata(map[string]any{"a": 1}), jobs.OrderingKey("line"), jobs.Tenant("acme"))
	var seen []*worker.Job[item]
	handler := r.handler(formTx, func(_ context.Context, job formJob) error {
		seen = append(seen, job.Job)
		return errBoom
	}, atOnce)
	r.drain(worker.Config{}, handler)
	r.expect("replayed", `SELECT stint.replay($1)`, id)
	r.drain(worker.Config{}, handler)
	r.expectJob(id, "dead exhausted attempts=2")

	if len(seen) != 4 || !seen[0].RunAt.Equal(runAt) {
		t.Fatalf("the handler saw %+v", seen)
	}
	for i, job := range seen {
		got := []any{job.ID, job.Queue, job.Payload, job.Attempt, job.MaxAttempts, job.Priority, job.IdempotencyKey, job.CorrelationID,
			string(job.Metadata), job.OrderingKey, job.Tenant, job.OutboundKey, job.CreatedAt}
		want := []any{id, "items", item{7}, i%2 + 1, 2, -3, "order-42", "request-1", `{"a": 1}`, "line", "acme", seen[0].OutboundKey, seen[0].CreatedAt}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("call %d saw\n%v, want\n%v", i+1, got, want)
		}
	}
}

func TestResults(t *testing.T) {
	forEach(t, allForms, func(r *rig, f form) {
		results := []any{item{5}, make(chan int), strings.Repeat("x", 1<<20), "a\x00b", json.RawMessage(`1e999999`)}
		r.fill("items", len(results))
		r.drain(worker.Config{}, r.handler(f, func(ctx context.Context, job formJob) error {
			job.SetResult(results[job.Payload.N-1])
			return job.effect(ctx)
		}, atOnce))
		if got, err := jobs.Wait[item](r.Context(), r.db, 1); err != nil || got.N != 5 {
			r.Errorf("Wait gave %v, %v", got, err)
		}
		r.expect(f.pick("4", "0", "0"), `SELECT count(*) FROM stint.dead_letters
			WHERE reason = 'permanent' AND last_error LIKE 'the result cannot be stored%'`)
		r.expect(f.pick("0", "4", "4"), `SELECT count(*) FROM stint.finished_jobs WHERE result #>> '{}' LIKE '[cut: %'`)
		r.expectEffects(f.pick("1", "1 2 3 4 5", "1 2 3 4 5"))
	})
}

func TestPayloadOfTheWrongShapeDiesAlone(t *testing.T) {
	forEach(t, allForms, func(r *rig, f form) {
		r.fill("items", 4)
		r.exec(`SELECT stint.enqueue('items', '{"n": "five"}')`)
		r.fill("items", 5)
		w := r.drain(worker.Config{}, r.handler(f, justEffect))
		r.expectJob(5, "dead undecodable attempts=1")
		w.expectEvents(5, "dead")
		r.expectEffects("1 1 2 2 3 3 4 4 5")
	})
}

type checked struct{ N int }

func (c *checked) Validate() error {
	switch c.N {
	case 1:
		return errors.New("one is too few")
	case 2:
		panic("boom")
	case 3:
		runtime.Goexit()
	}
	return nil
}

func TestValidateRunsBeforeTheHandler(t *testing.T) {
	r := newRig(t)
	r.fill("values", 4)
	r.fill("pointers", 4)
	r.exec(`SELECT stint.enqueue('pointers', 'null')`)
	r.drain(worker.Config{},
		worker.AtMostOnce(jobs.NewQueue[checked]("values"), func(context.Context, *worker.Job[checked]) error { return nil }, worker.MaxAttempts(1)),
		worker.TransactionalBatch(jobs.NewQueue[*checked]("pointers"), 10, func(context.Context, pgx.Tx, []*worker.Job[*checked]) error { return nil }, worker.MaxAttempts(1)))
	r.expect(strings.Repeat("undecodable undecodable exhausted succeeded ", 2)+"undecodable",
		`SELECT string_agg(coalesce(reason, state), ' ' ORDER BY id) FROM stint.all_jobs`)
	r.expect("the payload is not valid: one is too few", `SELECT last_error FROM stint.dead_letters WHERE id = 1`)
}

func TestCorrelationIDIsInherited(t *testing.T) {
	children := jobs.NewQueue[item]("children")
	forEach(t, allForms, func(r *rig, f form) {
		r.poolWith("pool_max_conns=1")
		handler := r.handler(f, func(ctx context.Context, job formJob) error {
			job.OnSuccess(func(ctx context.Context, tx pgx.Tx) error {
				return errOf(tx.Exec(ctx, `SELECT stint.enqueue('children', '{"n": 1}')`))
			})
			return errors.Join(
				errOf(children.Enqueue(ctx, r.db, item{2})),
				errOf(children.Enqueue(ctx, r.db, item{3}, jobs.CorrelationID("own"))),
				job.exec(ctx, `SELECT stint.enqueue($1, '{"n": 4}')`, f.pick("children", "unrelated", "unrelated")))
		})
		for want, options := range map[string][]jobs.Option{"request-1": {jobs.CorrelationID("request-1")}, "": nil} {
			r.exec(`TRUNCATE stint.jobs`)
			if id := r.enqueue(1, options...); want == "" {
				want = strconv.FormatInt(id, 10)
			}
			r.drain(worker.Config{}, handler)
			r.expect(want+" "+want+" own"+f.pick(" "+want, "", ""),
				`SELECT string_agg(correlation_id, ' ' ORDER BY payload -> 'n') FROM stint.all_jobs WHERE queue = 'children'`)
		}

		// It does not stay on the connection.
		id := testdb.Value[int64](r, r.pool, `SELECT stint.enqueue('later', '{}')`)
		r.expect("true", `SELECT correlation_id = id::text FROM stint.all_jobs WHERE id = $1`, id)
	})
}

func TestJobLiteralIsSafe(t *testing.T) {
	job := &worker.Job[item]{Payload: item{1}}
	job.SetResult(1)
	job.OnSuccess(writeEffect)
	if err := job.Checkpoint(t.Context(), 1); err != nil {
		t.Error(err)
	}
}
