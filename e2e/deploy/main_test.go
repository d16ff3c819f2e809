// Package deploy tests stint where users run it: behind a pooler, on servers with unusual
// defaults, through upgrades and failing networks. Every server here is one that the tests start.
package deploy

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/worker"
)

const (
	repository = "../.."
	patience   = 30 * time.Second
)

// programs is the folder of what the tests build.
var programs string

func TestMain(m *testing.M) {
	// The tests mostly wait, so more may run at once than there are cores.
	_ = flag.Set("test.parallel", "6")
	_ = os.Unsetenv("TEST_DATABASE_URL")
	var err error
	if programs, err = os.MkdirTemp("", "stint-deploy-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(programs)
	testdb.Main(m)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A program is a build of the command stint.
type program string

func build(source, name string, flags ...string) (program, error) {
	path := filepath.Join(programs, name)
	args := append([]string{"-C", source, "build", "-buildvcs=false", "-ldflags=-s -w", "-o", path}, flags...)
	if output, err := exec.Command("go", append(args, "./cmd/stint")...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s: %w\n%s", name, err, output)
	}
	return program(path), nil
}

var buildCurrent = sync.OnceValues(func() (program, error) { return build(repository, "stint") })

func current(t *testing.T) program {
	t.Helper()
	p, err := buildCurrent()
	check(t, err)
	return p
}

func (p program) command(t *testing.T, databaseURL string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), string(p), args...)
	cmd.Env = append(os.Environ(), "DATABASE_URL="+databaseURL)
	return cmd
}

// run returns what a command that succeeds prints.
func (p program) run(t *testing.T, databaseURL string, args ...string) string {
	t.Helper()
	output, err := p.command(t, databaseURL, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("stint %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return string(output)
}

func writeFile(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	check(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func parseURL(t *testing.T, databaseURL string) *url.URL {
	t.Helper()
	u, err := url.Parse(databaseURL)
	check(t, err)
	return u
}

func withParameter(t *testing.T, databaseURL, name, value string) string {
	t.Helper()
	u := parseURL(t, databaseURL)
	query := u.Query()
	query.Set(name, value)
	u.RawQuery = query.Encode()
	return u.String()
}

func withHost(t *testing.T, databaseURL string, address net.Addr) string {
	t.Helper()
	u := parseURL(t, databaseURL)
	u.Host = address.String()
	return u.String()
}

// setDefaults changes what new sessions of a database start with.
func setDefaults(t *testing.T, databaseURL string, settings ...string) {
	t.Helper()
	pool := testdb.Connect(t, databaseURL)
	defer pool.Close()
	for _, setting := range settings {
		testdb.Exec(t, pool, "ALTER DATABASE "+pool.Config().ConnConfig.Database+" SET "+setting)
	}
}

func expect(t *testing.T, db testdb.DB, want, sql string, args ...any) {
	t.Helper()
	if got := testdb.Value[string](t, db, "SELECT coalesce(("+sql+")::text, 'null')", args...); got != want {
		t.Errorf("%s\n got %s\nwant %s", sql, got, want)
	}
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s", patience, what)
		}
	}
}

// A transcript collects a log while a test reads it.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *transcript) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *transcript) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

type runningWorker struct {
	log  transcript
	stop func()
}

// startWorker returns once the worker has started. It runs until stop is called or the test ends.
func startWorker(t *testing.T, pool *pgxpool.Pool, config worker.Config, handlers ...worker.Handler) *runningWorker {
	t.Helper()
	r := &runningWorker{}
	config.Logger = new(zerolog.New(&r.log).Level(zerolog.InfoLevel))
	w, err := worker.New(pool, config, handlers...)
	check(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- w.Run(ctx) }()
	r.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil || t.Failed() {
			t.Errorf("Run returned %v, having logged:\n%.8000s", err, &r.log)
		}
	})
	t.Cleanup(r.stop)
	await(t, "the worker to start", func() bool { return len(done) > 0 || strings.Contains(r.log.String(), "worker started") })
	if len(done) > 0 {
		t.FailNow()
	}
	return r
}

// expectNoTrouble fails the test if any of the worker's own statements failed, which retries would hide.
func expectNoTrouble(t *testing.T, log *transcript) {
	t.Helper()
	for line := range strings.Lines(log.String()) {
		if strings.Contains(line, `"message":"cannot `) {
			t.Errorf("the worker logged %s", line)
		}
	}
}
