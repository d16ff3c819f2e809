package deploy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

const mebibyte = 1 << 20

// An endless reader repeats its text forever.
type endless string

func (e endless) Read(p []byte) (int, error) {
	return copy(p, strings.Repeat(string(e), len(p)/len(e))), nil
}

func after(start string, repeated endless) io.Reader {
	return io.MultiReader(strings.NewReader(start), repeated)
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func TestCommandRefusesOversizedInputUnderAMemoryCap(t *testing.T) {
	t.Parallel()
	stint, url := current(t), testdb.URL(t)
	laughs := "a0: &a0 [x, x]\n"
	for i := 1; i < 60; i++ {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	long := func(n int) string { return strings.Repeat("x", n) }
	text := strings.NewReader
	const work = "work --check --config /dev/stdin"

	for name, c := range map[string]struct {
		args  string
		input io.Reader
		want  string
	}{
		"endless string":      {"enqueue q -", after("{}\n\"", "x"), "MiB"},
		"endless nesting":     {"enqueue q -", after("", "["), "depth"},
		"endless object":      {"enqueue --jobs -", after("", `{"a":`), "depth"},
		"deep payload":        {"enqueue q --lines -", text(nested(400_000)), "dep"},
		"large payload":       {"enqueue q -", text(`"` + long(mebibyte) + `"`), "limit is 1048576"},
		"numbers that swell":  {"enqueue q --lines -", text("[" + strings.Repeat("1e131071,", 100_000) + "0]"), "limit is 1048576"},
		"swelling in a job":   {"enqueue q --jobs -", text(`{"metadata": {"a": [` + strings.Repeat("1e131071,", 100_000) + "0]}}"), "too large"},
		"long queue name":     {"enqueue " + long(129), nil, "128"},
		"long topic name":     {"publish " + long(129), nil, "128"},
		"long key":            {"enqueue q --idempotency-key " + long(513), nil, "512"},
		"large metadata":      {`enqueue q --metadata {"a":"` + long(16<<10) + `"}`, nil, "limit is 16384"},
		"priority":            {"enqueue q --priority 101", nil, "100"},
		"endless YAML":        {work, after("", "a: b\n"), "MiB"},
		"deep YAML":           {work, text("queues: " + nested(400_000)), "dep"},
		"aliases that double": {work, text(laughs), "alias"},
	} {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		cmd := exec.CommandContext(ctx, "sh", append([]string{"-c", `ulimit -d 262144 && exec "$@"`, "sh", string(stint)}, strings.Fields(c.args)...)...)
		cmd.Env, cmd.Stdin = append(os.Environ(), "DATABASE_URL="+url, "GOMAXPROCS=2"), c.input
		output, err := cmd.CombinedOutput()
		cancel()
		if said := string(output); err == nil || !strings.HasPrefix(said, "stint: ") || !strings.Contains(said, c.want) || len(said) > 1000 {
			t.Errorf("%s: %v: %.600s", name, err, said)
		}
	}
	expect(t, testdb.Connect(t, url), "0", `SELECT count(*) FROM stint.all_jobs`)
}

func TestSQLTakesEachLimitAndRefusesOneMore(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	for call, limit := range map[string]int{
		`enqueue(repeat('x', $1))`:                                                        128,
		`publish(repeat('x', $1), '{}')`:                                                  128,
		`enqueue('q', to_jsonb(repeat('x', $1)))`:                                         mebibyte - len(`""`),
		`enqueue('q', metadata => jsonb_build_object('a', repeat('x', $1)))`:              16<<10 - len(`{"a": ""}`),
		`enqueue('q', idempotency_key => repeat('x', $1))`:                                512,
		`enqueue('q', ordering_key => repeat('x', $1))`:                                   512,
		`enqueue('q', debounce_key => repeat('x', $1))`:                                   512,
		`enqueue('q', correlation_id => repeat('x', $1))`:                                 512,
		`enqueue('q', tenant => repeat('x', $1))`:                                         512,
		`enqueue('q', priority => $1)`:                                                    100,
		`enqueue('q', priority => -$1::integer)`:                                          100,
		`enqueue_many(to_jsonb(array_fill('{"queue": "q"}'::jsonb, ARRAY[$1::integer])))`: 100_000,
	} {
		testdb.Exec(t, pool, `SELECT count(*) FROM stint.`+call, limit)
		_, err := pool.Exec(t.Context(), `SELECT FROM stint.`+call, limit+1)
		if pgErr, _ := errors.AsType[*pgconn.PgError](err); pgErr == nil || !strings.HasPrefix(pgErr.Code, "ST4") || pgErr.Hint == "" {
			t.Errorf("%s with %d gave %v", call, limit+1, err)
		}
	}
}

type cyclic struct{ Next *cyclic }

func TestGoRefusesOversizedInputAndLeavesTheTransactionUsable(t *testing.T) {
	t.Parallel()
	tx := testdb.Begin(t, testdb.New(t))
	loop := &cyclic{}
	loop.Next = loop
	var deep any
	for range 20_000 {
		deep = []any{deep}
	}
	queue := jobs.NewQueue[any]("q")
	for name, payload := range map[string]any{
		"large":              strings.Repeat("x", mebibyte),
		"deep text":          json.RawMessage(nested(400_000)),
		"deep value":         deep,
		"cyclic":             loop,
		"numbers that swell": json.RawMessage("[" + strings.Repeat("1e131071,", 100) + "0]"),
	} {
		if _, err := queue.Enqueue(t.Context(), tx, payload); !errors.Is(err, jobs.ErrInvalid) || len(err.Error()) > 1000 {
			t.Errorf("a %s payload gave %.300v", name, err)
		}
		if _, err := queue.Enqueue(t.Context(), tx, 0, jobs.Metadata(map[string]any{"a": payload})); !errors.Is(err, jobs.ErrInvalid) {
			t.Errorf("%s metadata gave %.300v", name, err)
		}
		expect(t, tx, "0", `SELECT count(*) FROM stint.jobs`)
	}
}

// SQL takes deeper nesting than Go can decode. Such a job must harm no other, and stay in sight.
func TestJobTooDeepForGoBecomesADeadLetter(t *testing.T) {
	t.Parallel()
	url := testdb.URL(t)
	pool := testdb.Connect(t, url)
	deep := testdb.Value[int64](t, pool, `SELECT stint.enqueue('q', $1::text::jsonb)`, nested(10_100))
	testdb.Exec(t, pool, `SELECT stint.enqueue('q', '"large result"'), stint.enqueue('q')`)
	w := startWorker(t, pool, worker.Config{}, worker.Transactional(jobs.NewQueue[any]("q"), func(_ context.Context, _ pgx.Tx, job *worker.Job[any]) error {
		if job.Payload == "large result" {
			job.SetResult(strings.Repeat("x", mebibyte))
		}
		return nil
	}, worker.MaxAttempts(1)))
	awaitEmpty(t, pool)
	expectNoTrouble(t, &w.log)
	expect(t, pool, "{dead,dead,succeeded}", `SELECT array_agg(state ORDER BY id) FROM stint.all_jobs`)

	if info, err := jobs.Get(t.Context(), pool, deep); err != nil || info.Reason != "undecodable" || string(info.Payload) != `"`+nested(10_100)+`"` {
		t.Errorf("Get gave %v", err)
	}
	if output := current(t).run(t, url, "dead"); !strings.Contains(output, "undecodable") || !strings.Contains(output, "result") {
		t.Errorf("stint dead printed:\n%s", output)
	}
	current(t).run(t, url, "trace", "1")
	current(t).run(t, url, "discard", "--queue", "q", "--yes")
}
