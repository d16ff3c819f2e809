package main

import (
	"io"
	"net"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stintq/stint/internal/dev/testdb"
)

func TestCompletionOffersTheChoicesThatHelpNames(t *testing.T) {
	t.Parallel()
	list := regexp.MustCompile(`: (\w+)(?:, which [^,]+)?((?:, \w+)* or \w+)`)
	seen := map[string]bool{}
	for _, cmd := range commandTree(newRoot()) {
		for name, offered := range flagChoices {
			flag := cmd.Flag(name)
			if flag == nil {
				continue
			}
			seen[name] = true
			var named []string
			if match := list.FindStringSubmatch(flag.Usage); match != nil {
				named = regexp.MustCompile(`, | or `).Split(match[1]+match[2], -1)
			}
			if !slices.Equal(offered, named) {
				t.Errorf("%s --%s completes to %q, and its help names %q", cmd.CommandPath(), name, offered, named)
			}
		}
	}
	if len(seen) < len(flagChoices) {
		t.Errorf("flagChoices has flags that no command has; those in use are %v", seen)
	}
}

func TestCompletionOffersTheQueuesThatNoShellWouldExpandOrSplit(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	testdb.Exec(t, pool, `SELECT stint.enqueue(name, '{}') FROM unnest(ARRAY['charges', 'mail.reset', 'm$HOME', 'm n', '--all']) AS name`)
	for line, want := range map[string]string{
		"enqueue ":                "charges\nmail.reset\n",
		"enqueue charges ":        "",
		"status charges m":        "mail.reset\n",
		"queue move mail.reset c": "charges\n",
		"subscribe ":              "",
		"subscribe order.paid c":  "charges\n",
		"replay --queue c":        "charges\n",
	} {
		// A bubble's clock stands still during I/O, so the second that the database has to answer never ends.
		synctest.Test(t, func(t *testing.T) {
			var out strings.Builder
			root := newRoot()
			addCompletions(root)
			root.SetOut(&out)
			root.SetErr(io.Discard)
			root.SetArgs(append([]string{"__complete", "--database-url=" + pool.Config().ConnString()}, strings.Split(line, " ")...))
			if err := root.ExecuteContext(t.Context()); err != nil || out.String() != want+":4\n" {
				t.Errorf("%q gave %q and %v, want %q", line, &out, err, want)
			}
		})
	}
}

func TestCompletionGivesUpOnASilentDatabase(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	locked := testdb.New(t)
	testdb.Exec(t, testdb.Begin(t, locked), `LOCK stint.queues`)

	for _, url := range []string{"postgres://" + silent.Addr().String() + "/app", locked.Config().ConnString()} {
		start := time.Now()
		out, err := exec.CommandContext(t.Context(), "stint", "__complete", "status", "--database-url", url, "").Output()
		if err != nil || string(out) != ":4\n" {
			t.Errorf("completion gave %q and %v, want no names", out, err)
		}
		if took := time.Since(start); took > 8*time.Second {
			t.Errorf("completion took %v", took)
		}
	}
}
