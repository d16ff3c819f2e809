//go:build unix

package manual

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stintq/stint/internal/dev/testdb"
)

// A job that is enqueued in psql is worked by the README's program, dies, is found in SQL and is
// replayed from the command line.
func TestREADME(t *testing.T) {
	t.Parallel()
	sh, sql := snippets(t, "README.md", "sh"), snippets(t, "README.md", "sql")
	if programs := len(snippets(t, "README.md", "go")); programs != 1 || len(sh) != 4 || len(sql) != 3 {
		t.Fatalf("the README has %d Go, %d shell and %d SQL snippets, and this test runs 1, 4 and 3", programs, len(sh), len(sql))
	}
	// The first is tested in cmd/stint, and the second is running now.
	if want := "go run ./cmd/stint demo\ngo test ./...\n"; sh[0] != want {
		t.Errorf("the README starts with %q, want %q", sh[0], want)
	}

	app, bin := newModule(t, map[string]string{"bank/main.go": snippets(t, "README.md", "go")[0]}), t.TempDir()
	env := append(os.Environ(), "GOWORK=off", "GOBIN="+bin, "PATH="+bin+":"+os.Getenv("PATH"))
	shell := func(dir, script string) *exec.Cmd {
		cmd := exec.Command("/bin/sh", "-ec", script)
		cmd.Dir, cmd.Env = dir, env
		return cmd
	}

	install, dev, _ := strings.Cut(sh[1], "\n")
	output(t, shell(root, install))
	url, err := bufio.NewReader(inTerminal(t, shell(app, dev))).ReadString('\n')
	if err != nil {
		t.Fatalf("%s printed no URL: %v", dev, err)
	}
	url = strings.TrimSpace(url)
	env = append(env, "DATABASE_URL="+url)
	pool := testdb.Connect(t, url)

	output(t, shell(app, "go build -o /dev/null ./bank")) // so that the waits below need not outlast the compiler
	inTerminal(t, shell(app, sh[2]))
	testdb.Await(t, pool, `SELECT count(*) = 1 FROM stint.finished_jobs`)
	runSQL(t, url, sql[0])
	testdb.Await(t, pool, `SELECT count(*) = 1 FROM stint.dead_letters`)
	runSQL(t, url, sql[1])
	output(t, shell(app, sh[3]))
	testdb.Await(t, pool, `SELECT count(*) = 2 FROM stint.finished_jobs WHERE state = 'succeeded'`)
	runSQL(t, url, sql[2])
}

// inTerminal leaves cmd running until the test ends, and then presses Ctrl-C. It returns cmd's output.
func inTerminal(t *testing.T, cmd *exec.Cmd) io.Reader {
	t.Helper()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Stderr = t.Output()
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGINT)
		_ = cmd.Wait() // The shell dies of the signal, and this waits until its children close their output.
	})
	return stdout
}
