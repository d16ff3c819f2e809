package jobs_test

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/stintq/stint/internal/correlation"
	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
)

var anything = jobs.NewQueue[any]("q")

type enqueuer func(ctx context.Context, q jobs.Queue[any], db jobs.DB, payload any, opts ...jobs.Option) (jobs.Ref, error)

// bothWays runs a test with Enqueue and with EnqueueMany, which share no SQL.
func bothWays(t *testing.T, test func(*testing.T, enqueuer)) {
	t.Run("one", func(t *testing.T) {
		t.Parallel()
		test(t, func(ctx context.Context, q jobs.Queue[any], db jobs.DB, payload any, opts ...jobs.Option) (jobs.Ref, error) {
			return q.Enqueue(ctx, db, payload, opts...)
		})
	})
	t.Run("many", func(t *testing.T) {
		t.Parallel()
		test(t, func(ctx context.Context, q jobs.Queue[any], db jobs.DB, payload any, opts ...jobs.Option) (jobs.Ref, error) {
			refs, err := q.EnqueueMany(ctx, db, []jobs.Item[any]{{Payload: payload, Options: opts}})
			if err != nil {
				return jobs.Ref{}, err
			}
			return refs[0], nil
		})
	})
}

// must fails a test, with the stack that says where, if a call that should work does not.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func put(t *testing.T, db jobs.DB, queue string, opts ...jobs.Option) jobs.Ref {
	t.Helper()
	ref, err := jobs.NewQueue[any](queue).Enqueue(t.Context(), db, nil, opts...)
	wantErr(t, err, nil)
	return ref
}

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

func TestAJobExistsOnlyIfItsTransactionCommits(t *testing.T) {
	t.Parallel()
	pool, ctx := testdb.New(t), t.Context()
	kept, dropped := testdb.Begin(t, pool), testdb.Begin(t, pool)
	first, second := put(t, kept, "q"), put(t, dropped, "q")
	wantRow(t, pool, "0", `SELECT count(*) FROM stint.jobs`)
	wantErr(t, errors.Join(kept.Commit(ctx), dropped.Rollback(ctx)), nil)
	wantEqual(t, must(jobs.Get(ctx, pool, first.ID)).State, jobs.StateReady)
	_, err := jobs.Get(ctx, pool, second.ID)
	wantErr(t, err, jobs.ErrNotFound)
}

func TestARefusalLeavesTheTransactionUsable(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, enqueue enqueuer) {
		tx, ctx, long := testdb.Begin(t, testdb.New(t)), t.Context(), strings.Repeat("k", 4096)
		for _, payload := range []any{"a\x00b", "\xff", math.Inf(1), json.RawMessage(`"\ud800"`), json.RawMessage(`1e999999`), strings.Repeat("x", 1<<20-1)} {
			_, err := enqueue(ctx, anything, tx, payload)
			wantErr(t, err, jobs.ErrInvalid)
		}
		for _, name := range []string{"", long[:129], long, "a\x00"} {
			_, err := enqueue(ctx, jobs.NewQueue[any](name), tx, nil)
			wantErr(t, err, jobs.ErrInvalid)
		}
		for _, opts := range [][]jobs.Option{
			{jobs.IdempotencyKey("")}, {jobs.IdempotencyKey(long)}, {jobs.OrderingKey(long[:513])}, {jobs.Tenant("\xff")},
			{jobs.DebounceKey("a\x00")}, {jobs.CorrelationID(long)}, {jobs.Priority(101)}, {jobs.Priority(-101)},
			{jobs.MaxAttempts(0)}, {jobs.Metadata([]int{1})}, {jobs.Metadata(map[string]string{"a": strings.Repeat(long, 4)})},
			{jobs.RunAt(time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC))}, {jobs.RunAt(time.Time{}.Add(-time.Second))},
			{jobs.IdempotencyKey("a"), jobs.DebounceKey("b")},
		} {
			_, err := enqueue(ctx, anything, tx, nil, opts...)
			wantErr(t, err, jobs.ErrInvalid)
		}

		// What is just within the limits goes through, on the same transaction.
		for i, payload := range []string{`\u0000`, strings.Repeat("x", 1<<20-2)} {
			ref := must(enqueue(ctx, jobs.NewQueue[any](long[:128]), tx, payload, jobs.IdempotencyKey(long[:511+i]),
				jobs.Priority(-100), jobs.MaxAttempts(math.MaxInt32), jobs.Delay(math.MaxInt64)))
			var got string
			if err := json.Unmarshal(must(jobs.Get(ctx, tx, ref.ID)).Payload, &got); err != nil || got != payload {
				t.Errorf("payload %.20q came back as %.20q, %v", payload, got, err)
			}
		}
		wantEqual(t, testdb.Value[int](t, tx, `SELECT count(*) FROM stint.jobs`), 2)
	})
}

func TestDelayCountsFromTheCallNotFromTheTransactionsStart(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, enqueue enqueuer) {
		tx := testdb.Begin(t, testdb.New(t))
		before := testdb.Value[time.Time](t, tx, `SELECT clock_timestamp() FROM pg_sleep(0.1)`)
		ref := must(enqueue(t.Context(), anything, tx, nil, jobs.Delay(time.Hour)))
		job := must(jobs.Get(t.Context(), tx, ref.ID))
		if ref.State != jobs.StateScheduled || job.RunAt.Sub(before) < time.Hour || job.RunAt.Sub(job.CreatedAt) > time.Hour {
			t.Errorf("enqueued after %v, the job is %s for %v", before, ref.State, job.RunAt)
		}
	})
}

func TestDebounceKeepsTheLastPayload(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, enqueue enqueuer) {
		pool, ctx := testdb.New(t), t.Context()
		first := must(enqueue(ctx, anything, pool, 1, jobs.DebounceKey("k")))
		second := must(enqueue(ctx, anything, pool, 2, jobs.DebounceKey("k"), jobs.Delay(time.Hour)))
		wantEqual(t, second, jobs.Ref{ID: first.ID, Duplicate: true, State: jobs.StateScheduled})
		wantRow(t, pool, "2", `SELECT payload FROM stint.jobs`)
	})
}

func TestAFullQueueRefusesWithItsHint(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, enqueue enqueuer) {
		pool, ctx := testdb.New(t), t.Context()
		wantErr(t, jobs.Configure(ctx, pool, "q", jobs.Changes{MaxDepth: new(1)}), nil)
		must(enqueue(ctx, anything, pool, nil, jobs.IdempotencyKey("k")))
		_, err := enqueue(ctx, anything, pool, nil)
		wantErr(t, err, jobs.ErrQueueFull)
		if pgErr, ok := errors.AsType[*pgconn.PgError](err); !ok || !strings.Contains(err.Error(), pgErr.Hint) {
			t.Errorf("%v lacks the driver's error or its hint", err)
		}
		wantEqual(t, must(enqueue(ctx, anything, pool, nil, jobs.IdempotencyKey("k"))).Duplicate, true)
	})
}

func TestAJobInheritsItsParentsCorrelationID(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, enqueue enqueuer) {
		pool := testdb.New(t)
		inHandler := context.WithValue(t.Context(), correlation.Key{}, "parent")
		must(enqueue(t.Context(), anything, pool, nil))
		must(enqueue(inHandler, anything, pool, nil, jobs.CorrelationID("")))
		must(enqueue(inHandler, anything, pool, nil, jobs.CorrelationID("own")))
		wantRow(t, pool, "{1,parent,own}", `SELECT array_agg(correlation_id ORDER BY id) FROM stint.all_jobs`)
	})
}

var errNotPositive = errors.New("not positive")

type (
	byValue   int
	byPointer int
)

func (n byValue) Validate() error {
	if n <= 0 {
		return errNotPositive
	}
	return nil
}

func (n *byPointer) Validate() error { return byValue(*n).Validate() }

func TestAPayloadValidatesItself(t *testing.T) {
	t.Parallel()
	pool, ctx := testdb.New(t), t.Context()
	errorOf := func(_ any, err error) error { return err }
	for _, err := range []error{
		errorOf(jobs.NewQueue[byValue]("q").Enqueue(ctx, pool, 0)),
		errorOf(jobs.NewQueue[byPointer]("q").Enqueue(ctx, pool, 0)),
		errorOf(jobs.NewQueue[*byPointer]("q").Enqueue(ctx, pool, new(byPointer))),
		errorOf(anything.Enqueue(ctx, pool, byValue(0))),
		errorOf(jobs.NewQueue[byValue]("q").EnqueueMany(ctx, pool, []jobs.Item[byValue]{{Payload: 1}, {Payload: 0}})),
	} {
		wantErr(t, err, jobs.ErrInvalid)
		wantErr(t, err, errNotPositive)
	}
	wantErr(t, errorOf(jobs.NewQueue[*byValue]("q").Enqueue(ctx, pool, nil)), jobs.ErrInvalid)
	must(jobs.NewQueue[byPointer]("q").Enqueue(ctx, pool, 7))
	wantRow(t, pool, "7", `SELECT payload FROM stint.jobs`)
}

func TestATriggerEnqueuesAsAProducer(t *testing.T) {
	t.Parallel()
	url := testdb.URL(t)
	owner, producer := testdb.Connect(t, url), testdb.Connect(t, testdb.Role(t, url, "producer"))
	testdb.Exec(t, owner, `
		CREATE TABLE orders (id int CHECK (id > 0));
		GRANT INSERT ON orders TO PUBLIC;
		CREATE FUNCTION charge() RETURNS trigger LANGUAGE plpgsql AS $$
		BEGIN
			PERFORM stint.enqueue('charges', to_jsonb(NEW), idempotency_key => 'order-' || NEW.id);
			RETURN NEW;
		END $$;
		CREATE TRIGGER charge BEFORE INSERT ON orders FOR EACH ROW EXECUTE FUNCTION charge()`)
	testdb.Exec(t, producer, `INSERT INTO orders VALUES (1), (2), (1)`)
	if _, err := producer.Exec(t.Context(), `INSERT INTO orders VALUES (3), (-1)`); err == nil {
		t.Fatal("the constraint let -1 in")
	}
	wantRow(t, owner, `[{"id": 1}, {"id": 2}]`, `SELECT jsonb_agg(payload ORDER BY id) FROM stint.jobs`)
}

func TestASetUpMistakeNamesItsFix(t *testing.T) {
	t.Parallel()
	for fix, url := range map[string]string{"stint migrate": testdb.Empty(t), "grant_access": testdb.Role(t, testdb.URL(t), "reader")} {
		if _, err := anything.Enqueue(t.Context(), testdb.Connect(t, url), nil); err == nil || !strings.Contains(err.Error(), fix) {
			t.Errorf("got %v, want a mention of %q", err, fix)
		}
	}
}

func TestEnqueueManyOfBarePayloadsKeepsTheirOrder(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	items := make([]jobs.Item[any], 3000)
	for i := range items {
		items[i].Payload = i
	}
	var ids []int64
	for _, ref := range must(anything.EnqueueMany(t.Context(), pool, items)) {
		wantEqual(t, ref, jobs.Ref{ID: ref.ID, State: jobs.StateReady})
		ids = append(ids, ref.ID)
	}
	wantEqual(t, ids, testdb.Value[[]int64](t, pool, `SELECT array_agg(id ORDER BY payload) FROM stint.jobs`))
}
