//go:build unix

package manual

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

// habits say what a person at a terminal would do about a command. The first that matches applies.
var habits = []struct {
	command string // a pattern
	flags   string // added, so that it asks nothing, takes no fixed port and is quick
	ready   string // it runs until Ctrl-C, which is pressed once it has printed this
	finding bool   // it may exit with 1, having printed a finding
}{
	{command: `--check|--dry-run`},
	{command: `^stint replay`, flags: "--yes"},
	{command: `^stint doctor`, finding: true}, // A server for tests often has fsync off.
	{command: `^stint (work|dev)`, ready: "worker started"},
	{command: `^stint status --watch`, ready: "charges"},
	{command: `^stint serve`, flags: "--listen 127.0.0.1:0", ready: "http://127.0.0.1:"},
	{command: `^stint demo --serve`, flags: "--listen 127.0.0.1:0 --payments 1000", ready: "http://127.0.0.1:"},
	{command: ``},
}

var build = sync.OnceValues(func() ([]byte, error) {
	_, _ = os.ReadDir(root + "/cmd/stint") // This has a change to the command run the tests again.
	return exec.Command("go", "build", "-o", binDir, root+"/cmd/stint").CombinedOutput()
})

// stint returns the path of the command, built from this clone.
func stint(t *testing.T) string {
	t.Helper()
	if text, err := build(); err != nil {
		t.Fatalf("build the command: %v\n%s", err, text)
	}
	return filepath.Join(binDir, "stint")
}

// runShell runs each line of a block, or in a console block each that starts with "$ ". The first line
// of output that a console block shows must come out too. The rest holds times and ids, which vary.
func runShell(t *testing.T, b block) {
	url, dir := withDeadLetters(t), configFolder(t, snippets(t, "docs/config.md", "yaml")[0])
	env := append(os.Environ(), "DATABASE_URL="+url, "PATH="+filepath.Dir(stint(t))+":"+os.Getenv("PATH"))
	if strings.Contains(b.text, "$STAGING_URL") {
		env = append(env, "STAGING_URL="+testdb.URL(t))
	}
	if strings.Contains(b.text, "--canary") {
		workCharges(t, url)
	}
	var printed string
	for line := range strings.Lines(b.text) {
		if line, prompted := strings.CutPrefix(line, "$ "); prompted || b.language == "sh" {
			line, _, _ = strings.Cut(strings.TrimSpace(line), "  #")
			printed = runCommand(t, line, dir, env)
		} else if printed != "" {
			if first, _, _ := strings.Cut(printed, "\n"); !slices.Equal(strings.Fields(first), strings.Fields(line)) {
				t.Errorf("the page shows\n%sbut the command printed\n%s", line, printed)
			}
			printed = ""
		}
	}
}

func runCommand(t *testing.T, line, dir string, env []string) (printed string) {
	t.Helper()
	if !strings.HasPrefix(line, "stint ") {
		t.Fatalf("only stint is run here, since another program could change this machine: give %q a test of its own", line)
	}
	at := 0
	for !regexp.MustCompile(habits[at].command).MatchString(line) {
		at++
	}
	habit := habits[at]
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", "exec "+line+" "+habit.flags)
	cmd.Dir, cmd.Env = dir, env
	stdout, err := cmd.StdoutPipe()
	if cmd.Stderr = cmd.Stdout; err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	lines := bufio.NewReader(stdout)
	for err == nil && !strings.Contains(printed, habit.ready) {
		var next string
		next, err = lines.ReadString('\n')
		printed += next
	}
	if err == nil && habit.ready != "" {
		_ = cmd.Process.Signal(syscall.SIGINT) // If it has died, Wait says so.
	}
	rest, _ := io.ReadAll(lines)
	printed += string(rest)
	err = cmd.Wait()
	if habit.finding && cmd.ProcessState.ExitCode() == 1 && strings.Contains(printed, "runbook.md#") {
		err = nil
	}
	if err != nil || !strings.Contains(printed, habit.ready) {
		t.Fatalf("%s: %v\n%s", line, err, printed)
	}
	return printed
}

// workCharges has every job of charges succeed, until the test ends.
func workCharges(t *testing.T, url string) {
	t.Helper()
	w, err := worker.New(testdb.Connect(t, url), worker.Config{Logger: new(zerolog.Nop())},
		worker.Transactional(jobs.NewQueue[any]("charges"), func(context.Context, pgx.Tx, *worker.Job[any]) error { return nil }))
	must(t, err)
	done := make(chan error)
	go func() { done <- w.Run(t.Context()) }()
	t.Cleanup(func() { must(t, <-done) })
}
