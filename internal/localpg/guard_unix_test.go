//go:build unix

package localpg

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// TestMain doubles as a program that starts a server, says where, and never stops it.
func TestMain(m *testing.M) {
	dir, isOwner := os.LookupEnv("LOCALPG_TEST_OWNER")
	if !isOwner {
		os.Exit(m.Run())
	}
	s, err := Start(context.Background(), Config{Dir: dir})
	if err != nil {
		panic(err)
	}
	fmt.Println(s.URL(), s.folder.path, s.process.os.Pid)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

// exited counts a zombie as gone, since not every container has an init that reaps orphans.
func exited(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return syscall.Kill(pid, 0) != nil || strings.Contains(string(stat), ") Z ")
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func TestServerEndsWithItsOwner(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		signal syscall.Signal
		dir    string
	}{
		"Ctrl-C":        {syscall.SIGINT, ""},
		"SIGKILL":       {syscall.SIGKILL, ""},
		"SIGKILL, kept": {syscall.SIGKILL, t.TempDir()},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			owner := exec.CommandContext(t.Context(), os.Args[0])
			owner.Env = append(os.Environ(), "LOCALPG_TEST_OWNER="+test.dir)
			owner.Stderr = os.Stderr
			owner.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			_, err := owner.StdinPipe()
			must(t, err)
			stdout, err := owner.StdoutPipe()
			must(t, err)
			// A shell's background job ignores SIGINT, and the owner would inherit that, unless it is caught here.
			_, stop := signal.NotifyContext(t.Context(), os.Interrupt)
			err = owner.Start()
			stop()
			must(t, err)
			var databaseURL, folder string
			var pid int
			_, err = fmt.Fscanln(bufio.NewReader(stdout), &databaseURL, &folder, &pid)
			must(t, err)
			_, err = run(databaseURL, "CREATE TABLE kept AS SELECT 7; TABLE kept")
			must(t, err)

			must(t, syscall.Kill(-owner.Process.Pid, test.signal)) // the whole group, as a terminal does
			expectError(t, owner.Wait(), "signal")
			eventually(t, "the server has exited", func() bool { return exited(pid) })
			if test.dir != "" {
				expect(t, start(t, Config{Dir: test.dir}), "TABLE kept", "7")
				return
			}
			eventually(t, "the folder is gone", func() bool {
				_, err := os.Stat(folder)
				return os.IsNotExist(err)
			})
		})
	}
}

func TestWaitReportsAServerThatEndsByItself(t *testing.T) {
	t.Parallel()
	s := start(t, Config{})
	must(t, s.process.os.Signal(syscall.SIGTERM))
	expectError(t, s.Wait(t.Context()), "postgres was shut down")
}

func TestInterruptedFirstStartCanBeRepeated(t *testing.T) {
	t.Parallel()
	config := Config{Dir: t.TempDir()}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	failed := make(chan error)
	go func() {
		_, err := Start(ctx, config)
		failed <- err
	}()
	eventually(t, "initdb is at work", func() bool {
		started, _ := filepath.Glob(filepath.Join(config.Dir, "postgres", "data*", "PG_VERSION"))
		return len(started) > 0
	})
	cancel()
	expectError(t, <-failed, "canceled")
	expect(t, start(t, config), "SELECT 1", "1")
}
