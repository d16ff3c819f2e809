//go:build unix

package main

import (
	"bufio"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/stintq/stint/internal/dev/testdb"
)

type composeService struct {
	Command, Ports, Volumes []string
	Environment             map[string]string
}

// Each service's command runs as a plain process, with the service's variables and files.
func TestComposeCommandsWorkAJob(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("../../docker-compose.yml")
	if err != nil {
		t.Fatal(err)
	}
	var file struct{ Services map[string]composeService }
	if err := yaml.Unmarshal(text, &file); err != nil {
		t.Fatal(err)
	}
	url := testdb.Empty(t)
	command := func(name string) *exec.Cmd {
		service := file.Services[name]
		want := "postgres://postgres:" + file.Services["postgres"].Environment["POSTGRES_PASSWORD"] + "@postgres:5432/postgres"
		if got := service.Environment["DATABASE_URL"]; got != want {
			t.Fatalf("the service %s has the database %q, want %q", name, got, want)
		}
		return service.command(t, url)
	}

	if out, err := command("migrate").CombinedOutput(); err != nil {
		t.Fatalf("migrate ended with %v: %s", err, out)
	}
	pool := testdb.Connect(t, url)
	id := testdb.Value[string](t, pool, `SELECT stint.enqueue('greetings', '{"name": "compose"}')::text`)
	startService(t, command("worker"))
	testdb.Await(t, pool, `SELECT count(*) = 1 FROM stint.finished_jobs WHERE result = '"Hello, compose"'`)

	port := regexp.MustCompile(`:\d+/`).FindString(startService(t, command("dashboard")))
	if port == "" {
		t.Fatal("the dashboard did not say where it listens")
	}
	password := file.Services["dashboard"].Environment[passwordVariable]
	wantPage(t, "http://me:"+password+"@127.0.0.1"+port+"job?id="+id, http.StatusOK, "Hello, compose")
}

// command differs from the container's in its database, and in listening on any free port.
func (s composeService) command(t *testing.T, databaseURL string) *exec.Cmd {
	t.Helper()
	args := slices.Clone(s.Command)
	if at := slices.Index(args, "--listen") + 1; at > 0 {
		if !slices.ContainsFunc(s.Ports, func(port string) bool { return strings.HasSuffix(port, args[at]) }) {
			t.Fatalf("the service listens on %s, and publishes %q", args[at], s.Ports)
		}
		args[at] = ":0"
	}
	cmd := exec.CommandContext(t.Context(), "stint", args...)
	cmd.Dir, cmd.Env = t.TempDir(), os.Environ()
	for _, volume := range s.Volumes {
		if folder, ok := strings.CutSuffix(volume, ":/etc/stint:ro"); ok {
			cmd.Dir = filepath.Join("../..", folder)
		}
	}
	for name, value := range s.Environment {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	cmd.Env = append(cmd.Env, "DATABASE_URL="+databaseURL)
	return cmd
}

// startService returns the first line that cmd logs, and stops it as Docker would when the test ends.
func startService(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	line, _ := bufio.NewReader(stderr).ReadString('\n')
	t.Cleanup(func() {
		if err := cmd.Wait(); !cmd.ProcessState.Success() {
			t.Errorf("%s ended with %v, and began with %s", cmd, err, line)
		}
	})
	return line
}
