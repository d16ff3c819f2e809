package deploy

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/e2e/releases"
	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/internal/schema"
)

// buildNext builds this tree with one more migration, testdata/next.sql, so that an upgrade to it has
// something to do even just after a release.
var buildNext = sync.OnceValues(func() (program, error) {
	root, err := filepath.Abs(repository)
	if err != nil {
		return "", err
	}
	versionFile := filepath.Join(root, "internal/schema/schema.go")
	source, err := os.ReadFile(versionFile)
	if err != nil {
		return "", err
	}
	const version = "const Version = %d"
	raised, overlayFile := filepath.Join(programs, "schema.go"), filepath.Join(programs, "overlay.json")
	overlay, _ := json.Marshal(map[string]map[string]string{"Replace": {
		versionFile: raised,
		filepath.Join(root, fmt.Sprintf("migrations/%05d_next.sql", schema.Version+1)): filepath.Join(root, "e2e/deploy/testdata/next.sql"),
	}})
	for path, text := range map[string]string{
		raised:      strings.Replace(string(source), fmt.Sprintf(version, schema.Version), fmt.Sprintf(version, schema.Version+1), 1),
		overlayFile: string(overlay),
	} {
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			return "", err
		}
	}
	return build(root, "stint-next", "-overlay", overlayFile)
})

func nextRelease(t *testing.T) program {
	t.Helper()
	p, err := buildNext()
	check(t, err)
	return p
}

// A release is the command of an earlier commit, and testdata/producer built with its packages.
type release struct {
	program
	producer program
}

var buildRelease = sync.OnceValues(func() (release, error) {
	bin, err := releases.Build(context.Background(), "deploy/testdata/producer", filepath.Join(programs, "release"))
	return release{program(bin + "stint"), program(bin + "producer")}, err
})

func lastRelease(t *testing.T) release {
	t.Helper()
	r, err := buildRelease()
	check(t, err)
	return r
}

// work runs "stint work" until stop is called, and wants no trouble in its log by then.
func (p program) work(t *testing.T, databaseURL, config string) *runningWorker {
	t.Helper()
	w := &runningWorker{}
	cmd := p.command(t, databaseURL, "work", "--config", config)
	cmd.Stderr = &w.log
	check(t, cmd.Start())
	w.stop = sync.OnceFunc(func() {
		_ = cmd.Process.Signal(os.Interrupt)
		if err := cmd.Wait(); err != nil || t.Failed() {
			t.Errorf("%s work ended with %v:\n%.5000s", p, err, &w.log)
		}
		expectNoTrouble(t, &w.log)
	})
	t.Cleanup(func() {
		if cmd.ProcessState == nil { // The end of the test's context kills it.
			_ = cmd.Wait()
			t.Logf("%s logged:\n%.5000s", p, &w.log)
		}
	})
	await(t, "the worker to start", func() bool { return strings.Contains(w.log.String(), "worker started") })
	return w
}

// produce starts the release's producer. The function that it returns stops it, and says how many jobs it made.
func (r release) produce(t *testing.T, databaseURL string) (stop func() int) {
	t.Helper()
	var count strings.Builder
	cmd := r.producer.command(t, databaseURL)
	cmd.Stdout, cmd.Stderr = &count, t.Output()
	input, err := cmd.StdinPipe()
	check(t, err)
	check(t, cmd.Start())
	wait := sync.OnceValue(cmd.Wait)
	t.Cleanup(func() { _ = wait() })
	return func() int {
		_ = input.Close()
		check(t, wait())
		n, err := strconv.Atoi(count.String())
		check(t, err)
		return n
	}
}

const upgradeConfig = `
queues:
  ledger:
    sql: INSERT INTO effects SELECT 'ledger', ($1->>'n')::integer
  slow:
    command: [sh, -c, 'for i in $(seq 600); do test -e done && break; sleep 0.1; done']
    guarantee: at-most-once
`

// fillEveryState leaves jobs 1 to 7 in each state that a job can be in, and a schedule that ticks.
func fillEveryState(t *testing.T, old program, url string, witness *pgxpool.Pool) {
	for _, args := range []string{
		`ledger {"n":-1} --idempotency-key first`,
		`ledger {"n":"bad"} --max-attempts 1 --ordering-key k`,
		`ledger {"n":"bad"} --max-attempts 1`,
		`ledger {"n":-4} --delay 1h`,
		`ledger {"n":-5} --delay 1h --priority 3 --tenant acme`,
		`unhandled`,
		`slow`,
	} {
		old.run(t, url, append([]string{"enqueue"}, strings.Fields(args)...)...)
	}
	testdb.Await(t, witness, `SELECT count(*) = 2 FROM stint.dead_letters`)
	old.run(t, url, "discard", "3")
	old.run(t, url, "cancel", "4")
	testdb.Await(t, witness, `SELECT array_agg(state ORDER BY id) = '{succeeded,dead,discarded,cancelled,scheduled,ready,running}' FROM stint.all_jobs`)
	old.run(t, url, "schedule", "set", "often", "--cron", "@every 1s", "--queue", "ticks")
}

func TestUpgradeUnderLoad(t *testing.T) {
	t.Parallel()
	old, next := lastRelease(t), nextRelease(t)
	url := testdb.Empty(t)
	witness := withEffects(t, url)
	old.run(t, url, "migrate")
	workerURL, producer := testdb.Role(t, url, "worker"), testdb.Connect(t, testdb.Role(t, url, "producer"))
	config := writeFile(t, t.TempDir(), "stint.yaml", upgradeConfig)
	oldWorker := old.work(t, workerURL, config)
	fillEveryState(t, old.program, url, witness)

	const fixed = `SELECT jsonb_agg(to_jsonb(j) - 'leased_until' ORDER BY id) FROM stint.all_jobs AS j WHERE id <= 7`
	before := testdb.Value[string](t, witness, `SELECT (`+fixed+`)::text`)
	if output, err := next.command(t, workerURL, "work", "--config", config).CombinedOutput(); err == nil || !strings.Contains(string(output), "stint migrate") {
		t.Errorf("before the migration, the new worker gave %v: %s", err, output)
	}

	endLoad := old.produce(t, producer.Config().ConnString())
	awaitMoreEffects := func() {
		testdb.Await(t, witness, `SELECT count(*) > $1 + 100 FROM effects`, testdb.Value[int](t, witness, `SELECT count(*) FROM effects`))
	}

	awaitMoreEffects()
	expectNoTrouble(t, &oldWorker.log)
	next.run(t, url, "migrate")
	awaitMoreEffects() // by the old worker, on the new schema
	oldWorker.log.forget()
	awaitMoreEffects()
	expect(t, witness, "true", `SELECT (`+fixed+`) @> $1::text::jsonb`, before)
	testdb.Await(t, witness, `SELECT EXISTS (SELECT FROM stint.jobs WHERE id > 7 AND queue = 'ticks' AND _since_upgrade)`)
	old.run(t, url, "status")

	nextWorker := next.work(t, workerURL, config)
	writeFile(t, filepath.Dir(config), "done", "")
	oldWorker.stop()
	awaitMoreEffects() // by the new worker
	sent := endLoad()

	// Job 2 has an ordering key, and the release did not record whether a later job of that key ran.
	if output, err := next.command(t, url, "replay", "2").CombinedOutput(); err == nil || !strings.Contains(string(output), "needs force") {
		t.Errorf("a replay without force gave %v: %s", err, output)
	}
	next.run(t, url, "replay", "2", "--force", "--payload", `{"n": -2}`)
	testdb.Await(t, witness, `SELECT NOT EXISTS (SELECT FROM stint.jobs WHERE queue IN ('ledger', 'slow') AND id <> 5)`)
	nextWorker.stop()
	expect(t, witness, fmt.Sprintf("(%d,%[1]d)", sent+2), `SELECT (count(*), count(DISTINCT n)) FROM effects`)
	expect(t, witness, "{succeeded,succeeded,discarded,cancelled,scheduled,ready,succeeded}", `SELECT array_agg(state ORDER BY id) FROM stint.all_jobs WHERE id <= 7`)
	expect(t, witness, "(1,0)", `SELECT (max(attempts), max(crashes)) FROM stint.all_jobs WHERE id >= 7`)
	expect(t, producer, "1", `SELECT stint.enqueue('ledger', idempotency_key => 'first')`)
}

// The worker of be7c0a3 derives an outbound key from the idempotency key alone, and later ones do so
// only for the jobs that it stored. If it ran a later job, a retry could send that under another key.
// This test is for as long as be7c0a3 is the last release.
func TestNoJobIsSentUnderTwoKeysInARollingDeploy(t *testing.T) {
	t.Parallel()
	old, next := lastRelease(t), current(t)
	url := testdb.Empty(t)
	witness := testdb.Connect(t, url)
	// Each attempt fails, with the key as its error, and waits an hour.
	config := writeFile(t, t.TempDir(), "stint.yaml", `
queues:
  charges:
    command: [sh, -c, 'echo "key $STINT_OUTBOUND_KEY" >&2; exit 1']
    guarantee: at-least-once
    backoff: {base: 1h, cap: 1h}
`)
	old.run(t, url, "migrate")
	old.run(t, url, "enqueue", "charges", "--idempotency-key", "stored")
	oldWorker := old.work(t, url, config)
	const attempts = `SELECT array_agg(attempts ORDER BY id) = $1 FROM stint.jobs`
	testdb.Await(t, witness, attempts, []int{1})

	next.run(t, url, "migrate")
	const retry = `UPDATE stint.jobs SET run_at = now() WHERE attempts > 0`
	testdb.Exec(t, witness, retry)
	old.run(t, url, "enqueue", "charges", "--idempotency-key", "plain")
	old.run(t, url, "enqueue", "charges", "--idempotency-key", "tenant's", "--tenant", "acme")
	old.run(t, url, "enqueue", "charges", "--idempotency-key", "ordered", "--ordering-key", "line")
	old.run(t, url, "enqueue", "charges", "--tenant", "acme")
	old.run(t, url, "enqueue", "charges")
	// It passes over the later jobs that have a key, and they hold up none behind them.
	testdb.Await(t, witness, attempts, []int{2, 0, 0, 0, 1, 1})
	oldWorker.log.forget()
	oldWorker.stop()
	expect(t, witness, "true", attempts, []int{2, 0, 0, 0, 1, 1})

	testdb.Exec(t, witness, retry)
	nextWorker := next.work(t, url, config)
	testdb.Await(t, witness, attempts, []int{3, 1, 1, 1, 2, 2})
	nextWorker.stop()
	expect(t, witness, "(6,6)", `SELECT (count(*), count(DISTINCT key)) FROM (
		SELECT DISTINCT id, substring(e->>'error' FROM 'key (\S{36})') AS key FROM stint.jobs, jsonb_array_elements(errors) AS e) AS sent`)
}

// forget drops what has been logged so far. A call that waited for a migration began in the old
// functions, and may fail once in the new ones.
func (l *transcript) forget() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text.Reset()
}
