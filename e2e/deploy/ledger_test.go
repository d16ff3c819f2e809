package deploy

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/internal/dev/testdb"
)

// installNode gets Node and the driver pg as the benchmark does.
var installNode = sync.OnceValues(func() ([]byte, error) {
	return exec.Command(filepath.Join(repository, "bench/node/install.sh")).Output()
})

// A ledger is a copy of examples/ledger, with its database.
type ledger struct {
	*testing.T
	dir, url, address string
	pool              *pgxpool.Pool
}

func newLedger(t *testing.T) *ledger {
	l := &ledger{T: t, dir: t.TempDir(), url: testdb.URL(t), address: "http://127.0.0.1:0"}
	check(t, os.CopyFS(l.dir, os.DirFS(filepath.Join(repository, "examples/ledger"))))
	l.pool = testdb.Connect(t, withParameter(t, l.url, "application_name", "test"))
	testdb.Exec(t, l.pool, l.read("schema.sql"))
	return l
}

func (l *ledger) read(name string) string {
	text, err := os.ReadFile(filepath.Join(l.dir, name))
	check(l, err)
	return string(text)
}

func (l *ledger) start(cmd *exec.Cmd) *exec.Cmd {
	check(l, cmd.Start())
	l.Cleanup(func() { _ = cmd.Wait() }) // The test's end has killed it.
	return cmd
}

// serve starts the Node service, on the port that it had before.
func (l *ledger) serve() *exec.Cmd {
	node, err := installNode()
	check(l, err)
	modules, err := filepath.Abs(filepath.Join(repository, "bench/node/node_modules"))
	check(l, err)
	cmd := exec.CommandContext(l.Context(), strings.TrimSpace(string(node)), "server.cjs")
	cmd.Dir, cmd.Stderr = l.dir, l.Output()
	cmd.Env = append(os.Environ(), "NODE_PATH="+modules, "DATABASE_URL="+l.url, "PORT="+parseURL(l.T, l.address).Port())
	out, err := cmd.StdoutPipe()
	check(l, err)
	l.start(cmd)
	l.address, err = bufio.NewReader(out).ReadString('\n')
	check(l, err)
	l.address = strings.TrimSpace(l.address)
	return cmd
}

func (l *ledger) work(flags ...string) *exec.Cmd {
	cmd := current(l.T).command(l.T, l.url, append([]string{"work"}, flags...)...)
	// Debian's psycopg is for Debian's Python.
	cmd.Dir, cmd.Env = l.dir, append(cmd.Env, "LEDGER_URL="+l.address, "PATH=/usr/bin:"+os.Getenv("PATH"))
	return cmd
}

func TestTheLedgerExamplePostsFromNodeAndPython(t *testing.T) {
	t.Parallel()
	l := newLedger(t)
	l.serve()
	testdb.Exec(t, l.pool, `SELECT stint.enqueue('deposits', '{"account": "a", "cents": 900}'), stint.enqueue('fees', '{"account": "a", "cents": 50}')`)
	if output, err := l.work("--drain").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	expect(t, l.pool, "{-50,900}", `SELECT array_agg(cents ORDER BY cents) FROM ledger`)
	expect(t, l.pool, "{succeeded,succeeded}", `SELECT array_agg(state) FROM stint.all_jobs`)
}

func TestTheNodeExamplePostsEachJobOnceThroughFaults(t *testing.T) {
	const total = 10_000
	for _, acknowledges := range []bool{true, false} {
		t.Run(fmt.Sprint("acknowledges=", acknowledges), func(t *testing.T) {
			l, guarantee := newLedger(t), "transactional"
			if !acknowledges {
				guarantee = "at-least-once"
				writeFile(t, l.dir, "server.cjs", regexp.MustCompile(`.*stint.acknowledge.*`).ReplaceAllString(l.read("server.cjs"), ""))
			}
			writeFile(t, l.dir, "stint.yaml", `{worker: {lease: 1s}, queues: {deposits: {http: "${LEDGER_URL}", guarantee: `+guarantee+
				`, timeout: 1s, max_attempts: 1000, backoff: {base: 100ms, cap: 200ms}}}}`)
			testdb.Exec(t, l.pool, `SELECT stint.enqueue('deposits', jsonb_build_object('account', 'a', 'cents', n)) FROM generate_series(1, $1::int) AS n`, total)

			service := l.serve()
			workers := []*exec.Cmd{l.start(l.work()), l.start(l.work())}
			freeze := func(cmd *exec.Cmd) {
				check(t, cmd.Process.Signal(syscall.SIGSTOP))
				time.Sleep(1500 * time.Millisecond) // The fault is to outlast the lease and the timeout.
				check(t, cmd.Process.Signal(syscall.SIGCONT))
			}
			kill := func(cmd *exec.Cmd) {
				check(t, cmd.Process.Kill())
				_ = cmd.Wait() // It was killed.
			}
			faults := []func(){
				func() { kill(workers[0]); workers[0] = l.start(l.work()) },
				func() { kill(service); service = l.serve() },
				func() { freeze(service) },
				func() {
					testdb.Exec(t, l.pool, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
						WHERE datname = current_database() AND application_name <> 'test'`)
				},
				func() { freeze(workers[1]) },
			}
			for i := range 2 * len(faults) {
				testdb.Await(t, l.pool, `SELECT count(*) > $1 FROM ledger`, (i+1)*total/16)
				faults[i%len(faults)]()
			}
			testdb.Await(t, l.pool, `SELECT NOT EXISTS (TABLE stint.jobs)`)

			expect(t, l.pool, fmt.Sprint(total), `SELECT count(DISTINCT cents) FROM ledger`)
			twice := testdb.Value[int](t, l.pool, `SELECT count(*) FROM ledger`) - total
			t.Logf("%d entries too many, after %d attempts that were cut short", twice,
				testdb.Value[int](t, l.pool, `SELECT sum(attempts - 1 + crashes) FROM stint.all_jobs`))
			if acknowledges != (twice == 0) {
				t.Fail()
			}
		})
	}
}
