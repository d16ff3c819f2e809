//go:build unix

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stintq/stint/internal/dev/testdb"
)

// gated is a queue whose program writes its process id to the file pid, and succeeds once there is a file go.
func gated(guarantee string) string {
	return `{command: [sh, -c, 'sh -c "echo \$PPID" > new; mv new pid; until [ -e go ]; do sleep 0.02; done'], guarantee: ` + guarantee + `}`
}

func (p *workProcess) until(what string, done func() bool) {
	p.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatalf("still waiting until %s", what)
		}
	}
}

func (p *workProcess) awaitProgram() (pid int) {
	p.t.Helper()
	p.until("the program has started", func() bool {
		text, _ := os.ReadFile(filepath.Join(p.Dir, "pid"))
		_, err := fmt.Sscan(string(text), &pid)
		return err == nil
	})
	return pid
}

func (p *workProcess) write(name, text string) {
	p.t.Helper()
	if err := os.WriteFile(filepath.Join(p.Dir, name), []byte(text), 0o700); err != nil {
		p.t.Fatal(err)
	}
}

func (p *workProcess) wantCleanExit(want, query string) {
	p.t.Helper()
	if err := p.Wait(); err != nil {
		p.t.Errorf("the worker ended with %v", err)
	}
	if got := testdb.Value[string](p.t, p.pool, query); got != want {
		p.t.Errorf("got %q, want %q", got, want)
	}
}

const jobStates = `SELECT string_agg(DISTINCT state, ' ') FROM stint.all_jobs`

func TestWorkOutlivesTheReaderOfItsLog(t *testing.T) {
	t.Parallel()
	p := startWork(t, t.TempDir(), gated("at-most-once"), "--log-level", "debug")
	p.awaitProgram()
	_ = p.stderr.Close()
	p.signal(syscall.SIGINT)
	p.write("go", "")
	p.wantCleanExit("succeeded", jobStates)
}

func TestWorkGoesOnAndStopsThoughNobodyReadsItsLog(t *testing.T) {
	t.Parallel()
	p := startWork(t, t.TempDir(), `{sql: "SELECT 1"}`, "--log-level", "debug")
	// The lines of these are several times what a pipe holds.
	testdb.Exec(t, p.pool, `SELECT stint.enqueue('q', '{}') FROM generate_series(1, 600)`)
	testdb.Await(t, p.pool, `SELECT count(*) = 601 FROM stint.finished_jobs`)
	p.signal(syscall.SIGTERM)
	p.wantCleanExit("succeeded", jobStates)
}

func TestWorkStopsGracefullyWhenItsTerminalCloses(t *testing.T) {
	t.Parallel()
	// A signal that this process catches is not ignored in its child, even if the tests run under nohup.
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, syscall.SIGHUP)
	defer signal.Stop(caught)
	p := startWork(t, t.TempDir(), gated("at-most-once"))
	p.awaitProgram()
	p.signal(syscall.SIGHUP)
	p.awaitLog("stopping")
	p.signal(syscall.SIGHUP)
	p.write("go", "")
	p.wantCleanExit("succeeded", jobStates)
}

func TestWorkUnderNohupIgnoresSIGHUP(t *testing.T) {
	t.Parallel()
	p := startWorkWith(t, exec.Command("nohup", "stint", "work"), t.TempDir(), gated("at-most-once"))
	p.awaitProgram()
	p.signal(syscall.SIGHUP)
	p.write("go", "")
	testdb.Await(t, p.pool, `SELECT count(*) = 1 FROM stint.finished_jobs`)
	testdb.Exec(t, p.pool, `SELECT stint.enqueue('q', '{}')`)
	testdb.Await(t, p.pool, `SELECT count(*) = 2 FROM stint.finished_jobs`)
}

func TestSIGTERMToWorkerAndProgramIsAForcedStop(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		first, guarantee, want string
	}{
		{"worker", "at-least-once", "ready 0"},
		{"program", "at-least-once", "ready 0"},
		{"program", "at-most-once", "dead 1"},
	} {
		t.Run(c.first+" first, "+c.guarantee, func(t *testing.T) {
			t.Parallel()
			p := startWork(t, t.TempDir(), gated(c.guarantee))
			program := p.awaitProgram()
			if c.first == "worker" {
				p.signal(syscall.SIGTERM)
				p.awaitLog("stopping")
			}
			if err := syscall.Kill(program, syscall.SIGTERM); err != nil {
				t.Fatal(err)
			}
			if c.first == "program" {
				p.until("the program has gone", func() bool { return errors.Is(syscall.Kill(program, 0), syscall.ESRCH) })
				p.signal(syscall.SIGTERM)
			}
			p.wantCleanExit(c.want, `SELECT state || ' ' || attempts FROM stint.all_jobs`)
		})
	}
}

func TestWorkerThatCannotStartItsProgramChargesNoJob(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	program := filepath.Join(dir, "program")
	if err := os.Symlink("/bin/sh", program); err != nil {
		t.Fatal(err)
	}
	p := startWork(t, dir, `{command: [./program, -c, "true"], guarantee: at-most-once, max_attempts: 1}`, "--listen", "127.0.0.1:0")
	health := fmt.Sprint("http://", p.awaitLog("serving")["address"], "/healthz")
	testdb.Await(t, p.pool, `SELECT count(*) = 1 FROM stint.finished_jobs`)

	if err := os.Rename(program, program+".away"); err != nil {
		t.Fatal(err)
	}
	testdb.Exec(t, p.pool, `SELECT stint.enqueue('q', '{}') FROM generate_series(1, 5)`)
	p.awaitLog("this worker cannot run")
	if got := get(t, health); !strings.HasPrefix(got, "503 unready") {
		t.Errorf("its health is %q", got)
	}

	if err := os.Rename(program+".away", program); err != nil {
		t.Fatal(err)
	}
	testdb.Await(t, p.pool, `SELECT count(*) = 6 FROM stint.finished_jobs WHERE state = 'succeeded' AND attempts = 1`)
	if got := get(t, health); got != "200 ok\n" {
		t.Errorf("with its program back, its health is %q", got)
	}
}

func TestProgramDoesNotInheritTheDatabasesURL(t *testing.T) {
	t.Parallel()
	p := startWork(t, t.TempDir(), `{command: [env], guarantee: at-least-once}`, "--drain")
	p.wantCleanExit("f t", `SELECT concat(result #>> '{}' ~ '(?n)^DATABASE_URL=', ' ', result #>> '{}' ~ '(?n)^PATH=') FROM stint.finished_jobs`)
}
