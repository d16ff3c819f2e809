//go:build unix

package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stintq/stint/internal/cli/demo"
	"github.com/stintq/stint/internal/dev/testdb"
)

// demoRun is "stint demo" in a process group of its own, as a shell would start it.
type demoRun struct {
	t      *testing.T
	cmd    *exec.Cmd
	pipe   io.ReadCloser
	lines  *bufio.Scanner
	story  string
	other  strings.Builder // the stream that does not carry the story
	server string
}

func newDemoRun(t *testing.T, server string, args ...string) *demoRun {
	cmd := exec.CommandContext(t.Context(), "stint", append([]string{"demo"}, args...)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "STINT_PG_BIN=" + postgresBin(t), "DATABASE_URL=" + server}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return &demoRun{t: t, cmd: cmd, server: server}
}

func (r *demoRun) start() *demoRun {
	var err error
	if strings.Contains(r.cmd.String(), "--json") {
		r.cmd.Stdout = &r.other
		r.pipe, err = r.cmd.StderrPipe()
	} else {
		r.cmd.Stderr = &r.other
		r.pipe, err = r.cmd.StdoutPipe()
	}
	if err = errors.Join(err, r.cmd.Start()); err != nil {
		r.t.Fatal(err)
	}
	r.lines = bufio.NewScanner(r.pipe)
	return r
}

// read goes on until the story matches pattern, and returns the match's last group.
func (r *demoRun) read(pattern string) string {
	r.t.Helper()
	for {
		if match := regexp.MustCompile(pattern).FindStringSubmatch(r.story); match != nil {
			return match[len(match)-1]
		}
		if !r.lines.Scan() {
			_ = r.cmd.Wait()
			r.t.Fatalf("the story lacks %q:\n%s%s", pattern, r.story, &r.other)
		}
		r.story += r.lines.Text() + "\n"
	}
}

func (r *demoRun) scratch() string { return r.read(`Scratch database (\w+)`) }

// finish expects an exit code, and that no worker and no scratch database is left.
func (r *demoRun) finish(code int) {
	r.t.Helper()
	for r.lines.Scan() {
		r.story += r.lines.Text() + "\n"
	}
	if err := r.cmd.Wait(); r.cmd.ProcessState.ExitCode() != code {
		r.t.Fatalf("it ended with %v, want exit code %d:\n%s%s", err, code, r.story, &r.other)
	}
	if err := syscall.Kill(-r.cmd.Process.Pid, 0); !errors.Is(err, syscall.ESRCH) {
		r.t.Errorf("a process is left in the demo's group: %v", err)
	}
	if r.server != "" && testdb.Value[bool](r.t, testdb.Connect(r.t, r.server), `SELECT EXISTS (SELECT FROM pg_database WHERE datname = $1)`, r.scratch()) {
		r.t.Errorf("the database %s is left", r.scratch())
	}
}

func (r *demoRun) scratchURL() string {
	u, err := url.Parse(r.server)
	if err != nil {
		r.t.Fatal(err)
	}
	u.Path = r.scratch()
	return u.String()
}

// keepAPaymentForTheKill puts a payment off until the demo has locked the ledger, so that the workers
// cannot pay them all first.
func (r *demoRun) keepAPaymentForTheKill() {
	r.t.Helper()
	shop := testdb.Connect(r.t, r.scratchURL())
	defer shop.Close()
	testdb.Await(r.t, shop, `UPDATE stint.jobs SET run_at = now() + interval '1 hour'
		WHERE id = (SELECT max(id) FROM stint.jobs WHERE leased_until IS NULL) AND leased_until IS NULL RETURNING true`)
	r.read("Started worker B")
	testdb.Await(r.t, shop, `SELECT EXISTS (SELECT FROM stint.all_jobs WHERE crashes > 0) OR EXISTS (SELECT FROM pg_locks
		WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database())
		  AND relation = 'ledger'::regclass AND mode = 'ShareLock' AND granted)`)
	testdb.Exec(r.t, shop, `UPDATE stint.jobs SET run_at = now() WHERE run_at > now() + interval '30 minutes'`)
}

func TestDemoTouchesNoRealJob(t *testing.T) {
	t.Parallel()
	owner := testdb.New(t)
	testdb.Exec(t, owner, `SELECT stint.enqueue('payments', '{"order_id": 1}', idempotency_key => 'order-1')`)
	const everything = `SELECT concat((SELECT json_agg(j) FROM stint.all_jobs AS j), (SELECT json_agg(q) FROM stint.queues AS q),
		(SELECT count(*) FROM pg_tables))`
	before := testdb.Value[string](t, owner, everything)
	server := testdb.Role(t, owner.Config().ConnString(), "")
	testdb.Exec(t, owner, "ALTER ROLE "+testdb.Connect(t, server).Config().ConnConfig.User+" CREATEDB")

	r := newDemoRun(t, server, "--payments", "2000", "--json").start()
	r.keepAPaymentForTheKill()
	r.finish(0)
	r.read(`Of 2,200 transactions, 100 rolled back and 100 repeated an order.\n +That left 2,000 jobs. 12 are poisoned`)
	r.read(`Killed worker [AB] with SIGKILL, in mid-transaction(?s:.*)rescued its [1-9]`)
	r.read(`FROM stint.dead_letters(?s:.*)exhausted +3 +no exchange rate for CHF +8\n`)
	r.read(`Replayed 12 jobs, which left 0 dead letters`)
	var audit demo.Audit
	err := json.Unmarshal([]byte(r.other.String()), &audit)
	if want := (demo.Audit{Passed: true, Orders: 2000, PaidOnce: 2000, Booked: 75, Undone: 25, JobsPerSecond: max(audit.JobsPerSecond, 1)}); err != nil || audit != want {
		t.Errorf("the audit is %s (%v)", &r.other, err)
	}
	if after := testdb.Value[string](t, owner, everything); after != before {
		t.Errorf("the user's database went from\n%s\nto\n%s", before, after)
	}
}

func TestDemoExitsWithOneIfTheAuditFails(t *testing.T) {
	t.Parallel()
	r := newDemoRun(t, testdb.Empty(t), "--payments", "1000").start()
	if _, err := queryText(r.scratchURL(), `INSERT INTO ledger VALUES (1, 500)`); err != nil {
		t.Fatal(err)
	}
	r.finish(1)
	r.read(`paid once +999\n +paid twice +1\n(?s:.*)FAILED`)
	if got := r.other.String(); got != "stint: the audit failed\n" {
		t.Errorf("it said %q", got)
	}
}

func TestDemoCleansUpWhenCutShort(t *testing.T) {
	t.Parallel()
	// Under nohup the demo would inherit an ignored SIGHUP. It does not inherit a handled one.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	for name, c := range map[string]struct {
		after  string
		signal syscall.Signal // zero closes the pipe instead
	}{
		"Ctrl-C while enqueuing": {"COMMIT", syscall.SIGINT},
		"Ctrl-C while paying":    {"of 2,000 paid|Killed", syscall.SIGINT},
		"closed terminal":        {"Started worker B", syscall.SIGHUP},
		"closed pipe":            {"Scratch", 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newDemoRun(t, testdb.Empty(t), "--payments", "2000").start()
			r.read(c.after)
			want, err := "stint: interrupted\n", error(nil)
			if c.signal == 0 {
				want, err = "broken pipe", r.pipe.Close()
			} else {
				err = syscall.Kill(-r.cmd.Process.Pid, c.signal)
			}
			if r.finish(1); err != nil || !strings.Contains(r.other.String(), want) {
				t.Errorf("it said %q, want %q (%v)", &r.other, want, err)
			}
		})
	}
}

func TestDemoWorkersDoNotOutliveAKilledDemo(t *testing.T) {
	t.Parallel()
	r := newDemoRun(t, testdb.Empty(t), "--payments", "1000").start()
	r.read("Started worker B")
	server := testdb.Connect(t, r.server)
	const sessions = `SELECT count(DISTINCT application_name) FROM pg_stat_activity WHERE datname = $1 AND application_name LIKE 'worker %'`
	testdb.Await(t, server, `SELECT (`+sessions+`) > 0`, r.scratch())
	if err := r.cmd.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = r.cmd.Wait()
	testdb.Await(t, server, `SELECT (`+sessions+`) = 0`, r.scratch())
	testdb.Exec(t, server, "DROP DATABASE "+r.scratch()+" WITH (FORCE)")
}

// Root, whom Postgres refuses, runs it both as itself and as another user.
func TestDemoOnAPrivateServer(t *testing.T) {
	t.Parallel()
	users := map[string]*syscall.Credential{"this user": nil}
	if os.Geteuid() == 0 && !strings.HasPrefix(postgresBin(t), os.Getenv("HOME")+"/") {
		users["nobody"] = &syscall.Credential{Uid: 65534, Gid: 65534}
	}
	for name, user := range users {
		for _, code := range []int{0, 1} {
			t.Run(name+map[int]string{0: "", 1: " with Ctrl-C"}[code], func(t *testing.T) {
				t.Parallel()
				r := newDemoRun(t, "", "--payments", "1000")
				tmp := r.runFromOpenFolder(user)
				r.start().read("Started worker B")
				postmaster := postmasterIn(t, tmp)
				if code == 1 {
					_ = syscall.Kill(-r.cmd.Process.Pid, syscall.SIGINT) // The exit code shows that it arrived.
				}
				r.finish(code)
				if err := syscall.Kill(postmaster, 0); !errors.Is(err, syscall.ESRCH) {
					t.Errorf("Postgres is still running: %v", err)
				}
				if left, _ := filepath.Glob(filepath.Join(tmp, "stint-*")); len(left) > 0 {
					t.Errorf("it left %v", left)
				}
			})
		}
	}
}

// runFromOpenFolder gives the run a copy of the program, and a temporary folder, that any user may use.
func (r *demoRun) runFromOpenFolder(user *syscall.Credential) string {
	tmp, err := os.MkdirTemp("", "stint-test-")
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { _ = os.RemoveAll(tmp) })
	program := filepath.Join(tmp, "stint")
	// Had this process written it, a parallel fork could hold it open, and it would not run.
	if err := errors.Join(exec.Command("cp", r.cmd.Path, program).Run(), os.Chmod(program, 0o755), os.Chmod(tmp, 0o777)); err != nil {
		r.t.Fatal(err)
	}
	r.cmd.Path, r.cmd.Dir, r.cmd.Env = program, tmp, append(r.cmd.Env, "TMPDIR="+tmp)
	r.cmd.SysProcAttr.Credential = user
	return tmp
}

func postmasterIn(t *testing.T, tmp string) int {
	files, _ := filepath.Glob(filepath.Join(tmp, "*", "data", "postmaster.pid"))
	if len(files) != 1 {
		t.Fatalf("found the servers %v, want one", files)
	}
	text, _ := os.ReadFile(files[0])
	line, _, _ := strings.Cut(string(text), "\n")
	pid, err := strconv.Atoi(line)
	if err != nil {
		t.Fatal(err)
	}
	return pid
}

func TestDemoServesLiveTraffic(t *testing.T) {
	t.Parallel()
	r := newDemoRun(t, testdb.Empty(t), "--payments", "1000", "--serve", "--listen", "127.0.0.1:0").start()
	address := r.read(`dashboard is at (\S+)`)
	shop := testdb.Connect(t, r.scratchURL())
	testdb.Await(t, shop, `SELECT count(DISTINCT queue) >= 2 FROM stint.finished_jobs WHERE correlation_id LIKE 'checkout-%'`)
	shop.Close()
	wantPage(t, address, http.StatusOK, "receipts")
	withoutToken, _, _ := strings.Cut(address, "?")
	wantPage(t, withoutToken, http.StatusUnauthorized, "Sign in")
	if err := r.cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	r.finish(0)
}
