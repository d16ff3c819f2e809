//go:build unix

package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"

	"github.com/stintq/stint/internal/dev/testdb"
)

// A workProcess is "stint work" with one job of the queue q.
type workProcess struct {
	*exec.Cmd
	t      *testing.T
	pool   *pgxpool.Pool
	stderr io.Closer
	log    *bufio.Scanner
}

func startWork(t *testing.T, dir, queue string, args ...string) *workProcess {
	t.Helper()
	return startWorkWith(t, exec.Command("stint", append([]string{"work"}, args...)...), dir, queue)
}

func startWorkWith(t *testing.T, cmd *exec.Cmd, dir, queue string) *workProcess {
	t.Helper()
	p := &workProcess{Cmd: cmd, t: t, pool: testdb.New(t)}
	testdb.Exec(t, p.pool, `SELECT stint.enqueue('q', '{}')`)
	p.Dir, p.Env = dir, append(cmd.Environ(), "DATABASE_URL="+p.pool.Config().ConnString(), "HOOK_TOKEN=s3cr3t")
	stderr, err := p.StderrPipe()
	if err := errors.Join(err, os.WriteFile(filepath.Join(dir, "stint.yaml"), []byte("queues:\n  q: "+queue), 0o600), p.Start()); err != nil {
		t.Fatal(err)
	}
	p.stderr, p.log = stderr, bufio.NewScanner(stderr)
	patience := time.AfterFunc(time.Minute, func() { _ = p.Process.Kill() })
	t.Cleanup(func() {
		patience.Stop()
		_ = p.Process.Kill()
		_ = p.Wait()
	})
	return p
}

// awaitLog returns the fields of the next line whose message starts with prefix.
func (p *workProcess) awaitLog(prefix string) map[string]any {
	p.t.Helper()
	for p.log.Scan() {
		var fields map[string]any
		if err := json.Unmarshal(p.log.Bytes(), &fields); err != nil || strings.Contains(p.log.Text(), "s3cr3t") {
			p.t.Fatalf("the log has %s", p.log.Text())
		}
		if strings.HasPrefix(fmt.Sprint(fields["message"]), prefix) {
			return fields
		}
	}
	p.t.Fatalf("the log ended without %q", prefix)
	return nil
}

func (p *workProcess) signal(s syscall.Signal) {
	p.t.Helper()
	if err := p.Process.Signal(s); err != nil {
		p.t.Fatal(err)
	}
}

func get(t *testing.T, url string) string {
	t.Helper()
	reply, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	body, _ := io.ReadAll(reply.Body)
	return fmt.Sprintf("%d %s", reply.StatusCode, body)
}

func TestWorkFinishesARunningJobAfterSIGTERM(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		select {
		case <-release:
			_, _ = io.WriteString(w, r.Header.Get("X-Token"))
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	p := startWork(t, t.TempDir(), `{http: "`+server.URL+`", headers: {X-Token: "${HOOK_TOKEN}"}, guarantee: at-most-once}`,
		"--listen", "127.0.0.1:0", "--log-level", "debug")
	probes := fmt.Sprint("http://", p.awaitLog("serving")["address"])
	p.awaitLog("job started")
	if got := get(t, probes+"/healthz"); got != "200 ok\n" {
		t.Errorf("a running worker's health is %q", got)
	}
	if got := get(t, probes+"/metrics"); !strings.Contains(got, "\nstint_up 1\n") || !strings.Contains(got, `queue="q"`) {
		t.Errorf("the metrics are %s", got)
	}

	p.signal(syscall.SIGTERM)
	p.awaitLog("stopping")
	if got := get(t, probes+"/healthz"); got != "503 stopping\n" {
		t.Errorf("a stopping worker's health is %q", got)
	}
	close(release)
	p.awaitLog("worker stopped")
	if err := p.Wait(); err != nil {
		t.Error(err)
	}
	if got := testdb.Value[string](t, p.pool, `SELECT result::text FROM stint.finished_jobs`); got != `"${HOOK_TOKEN}"` {
		t.Errorf("the result is %s, want the header that the server echoed, with its secret hidden", got)
	}
}

func TestWorkTakesItsGrandchildrenWithIt(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*workProcess){
		"SIGKILL": func(p *workProcess) { p.signal(syscall.SIGKILL) },
		"a second signal": func(p *workProcess) {
			p.signal(syscall.SIGTERM)
			p.awaitLog("stopping")
			p.signal(syscall.SIGTERM)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The pipe ends once the grandchild, its only writer, is gone.
			dir := t.TempDir()
			path := filepath.Join(dir, "alive")
			if err := syscall.Mkfifo(path, 0o600); err != nil {
				t.Fatal(err)
			}
			p := startWork(t, dir, `{command: [sh, -c, "trap '' HUP TERM; sleep 120 > alive & wait"], guarantee: at-least-once}`)
			p.awaitLog("worker started")
			alive, err := os.Open(path)
			if err != nil {
				t.Fatal(err)
			}
			defer alive.Close()
			gone := make(chan struct{})
			go func() {
				_, _ = io.ReadAll(alive)
				close(gone)
			}()

			end(p)
			if err := p.Wait(); p.ProcessState.Exited() {
				t.Errorf("the worker exited by itself (%v), want it ended by the signal", err)
			}
			select {
			case <-gone:
			case <-time.After(30 * time.Second):
				t.Error("the grandchild is still running")
			}
		})
	}
}

func TestReadableLogKeepsTextInert(t *testing.T) {
	t.Setenv("NO_COLOR", "1")
	var out strings.Builder
	log := zerolog.New(readable(&out))
	log.Warn().Str("error", "a\x1b[2J\nb").Dur("delay", 90*time.Second).Int("job_id", 7).Str("queue", "\u202eq").Msg("job failed")
	if want := `WRN job failed error="a\x1b[2J\nb" queue="\u202eq" job_id=7 delay=1m30s` + "\n"; !strings.HasSuffix(out.String(), want) {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}
