//go:build unix

package handler

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/worker"
)

func script(text string) *Command {
	return &Command{Args: []string{"/bin/sh", "-c", text}, Env: []string{"TOKEN=" + token, "PATH=" + os.Getenv("PATH")}, Secrets: secrets()}
}

func TestCommandOutcomes(t *testing.T) {
	t.Parallel()
	large := `"` + strings.Repeat("x", 200_000) + `"`
	cases := []struct {
		command                         *Command
		atLeastOnce, atMostOnce, detail string
	}{
		{script(`cat`), "succeeded", "succeeded", " " + large},
		{script(`echo unread`), "succeeded", "succeeded", ` "unread"`},
		{script(`echo noise >&2`), "succeeded", "succeeded", ""},
		{script(`echo "$STINT_ATTEMPT $STINT_POSSIBLE_DUPLICATE ${#STINT_OUTBOUND_KEY} [$STINT_TICK]"`), "succeeded", "succeeded", ` "1 false 36 []"`},
		{&Command{Args: []string{"/bin/echo", "$HOME; *"}}, "succeeded", "succeeded", ` "$HOME; *"`},
		{script(`head -c 3000000 /dev/zero`), "succeeded", "succeeded", ` "` + cutMark + strings.Repeat("\uFFFD", cutLength/3) + `"`},
		{script(`echo "TOKEN=$TOKEN"`), "succeeded", "succeeded", ` "TOKEN=${TOKEN}"`},
		{script(`echo "bad $TOKEN" >&2; exit 1`), "scheduled", "outcome_unknown", " exit status 1: bad ${TOKEN}"},
		{script(`echo no >&2; exit 65`), "permanent", "permanent", " exit status 65: no"},
		{script(`exit 75`), "scheduled", "scheduled", " exit status 75"},
		{script(`kill -9 $$`), "scheduled", "outcome_unknown", " signal: killed"},
		{script(`cat >&2; echo end >&2; exit 2`), "scheduled", "outcome_unknown", " exit status 2: …" + strings.Repeat("x", maxExcerpt-4) + `"end`},
		{script(`kill $$`), "scheduled", "outcome_unknown", " signal: terminated"},
		{script(`exit 127`), "scheduled", "outcome_unknown", " exit status 127"},
	}
	pool := testdb.New(t)
	var handlers []worker.Handler
	ids := map[string]int64{}
	for i, c := range cases {
		for _, once := range []bool{false, true} {
			queue, command := fmt.Sprint(i, once), *c.command
			command.Guarantee = onceIf[once]
			ids[queue] = enqueue(t, pool, queue, large)
			handlers = append(handlers, command.Handler(queue, slowRetry))
		}
	}
	drain(t, pool, handlers...)
	for i, c := range cases {
		for once, want := range map[bool]string{false: c.atLeastOnce + c.detail, true: c.atMostOnce + c.detail} {
			got := outcome(t, pool, ids[fmt.Sprint(i, once)])
			if !strings.HasPrefix(got, want) || strings.HasPrefix(want, "succeeded") && got != want {
				t.Errorf("%q, at most once %v:\n got %.200s\nwant %.200s", c.command.Args, once, got, want)
			}
		}
	}
}

func TestCommandLeavesNoProcessBehind(t *testing.T) {
	t.Parallel()
	const grandchild = `exec 3> alive; trap '' TERM; sleep 120 & echo started >&3; `
	for name, c := range map[string]struct {
		then    string
		timeout time.Duration
		want    string
	}{
		"at a timeout":  {"wait", 3 * time.Second, "scheduled timed out after 3s"},
		"once it exits": {"echo 7", time.Minute, "succeeded 7"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			command := script(grandchild + c.then)
			command.Dir = t.TempDir()
			// A reader of this pipe sees its end once every process that inherited it is gone.
			alive := filepath.Join(command.Dir, "alive")
			if err := syscall.Mkfifo(alive, 0o600); err != nil {
				t.Fatal(err)
			}
			gone := make(chan string, 1)
			go func() {
				var text []byte
				if f, err := os.Open(alive); err == nil {
					text, _ = io.ReadAll(f)
					_ = f.Close()
				}
				gone <- string(text)
			}()

			pool := testdb.New(t)
			id := enqueue(t, pool, "q", "{}")
			drain(t, pool, command.Handler("q", slowRetry, worker.Timeout(c.timeout)))
			if got := outcome(t, pool, id); !strings.HasPrefix(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
			select {
			case text := <-gone:
				if text != "started\n" {
					t.Errorf("the program wrote %q, so it had no grandchild", text)
				}
			case <-time.After(30 * time.Second):
				t.Error("the grandchild is still running")
			}
		})
	}
}

func TestWhoseFaultAFailedStartIs(t *testing.T) {
	// Not parallel: a file that is written while another test forks cannot be run for a moment.
	for _, c := range []struct {
		name, text string
		mode       os.FileMode
		metadata   int
		workers    bool
		want       string
	}{
		{"may not be run", "#!/bin/sh\n", 0o600, 0, true, "permission denied"},
		{"not a program", "\x00", 0o700, 0, true, "exec format error"},
		{"no interpreter", "#!/gone/sh\n", 0o700, 0, true, `names "/gone/sh"`},
		{"no interpreter behind env", "#!/usr/bin/env gone-sh\n", 0o700, 0, true, `names "gone-sh"`},
		{"CRLF", "#!/usr/bin/env sh\r\n", 0o700, 0, true, "CRLF"},
		{"starts", "#! /usr/bin/env sh\nexit 127\n", 0o700, 0, false, "exit status 127"},
		{"too much metadata", "#!/bin/sh\n", 0o700, 4 << 20, false, "the job's metadata"},
	} {
		command := script("")
		command.Args = []string{filepath.Join(t.TempDir(), "program")}
		if err := os.WriteFile(command.Args[0], []byte(c.text), c.mode); err != nil {
			t.Fatal(err)
		}
		j := &job{Metadata: json.RawMessage(strings.Repeat("1", c.metadata))}
		err := command.run(t.Context(), j, "")
		if _, workers := errors.AsType[*worker.UnreadyError](err); workers != c.workers || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, and the worker's fault is %v; want %q and %v", c.name, err, workers, c.want, c.workers)
		}
	}
}

func TestFailureIsAStopOnlyIfProgramAndWorkerAreBothSignalled(t *testing.T) {
	t.Parallel()
	stopping, stop := context.WithCancel(t.Context())
	stop()
	for text, want := range map[string]bool{
		`kill -s TERM $$`:                     true,
		`exit 143`:                            true,
		`trap 'exit 1' TERM; kill -s TERM 0`:  true,
		`trap 'exit 65' TERM; kill -s TERM 0`: true,
		`exit 1`:                              false,
		`kill -s KILL $$`:                     false,
	} {
		command := script(text)
		command.Stopping = stopping.Done()
		if err := command.run(t.Context(), &job{}, ""); err == nil || errors.Is(err, worker.ErrStopped) != want {
			t.Errorf("%s: got %v, want a stop to be %v", text, err, want)
		}
	}
}
