package main

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/stintq/stint/internal/dev/testdb"
)

// The test binary is also "stint". A subreaper inherits orphans as process 1 does, and needs no root.
func init() {
	if os.Getenv("STINT_TEST_SUBREAPER") != "" {
		if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
			panic(err)
		}
	}
}

func TestWorkAsInitLeavesNoZombies(t *testing.T) {
	t.Parallel()
	cmd := exec.Command("stint", "work")
	cmd.Env = append(os.Environ(), "STINT_TEST_SUBREAPER=1")
	p := startWorkWith(t, cmd, t.TempDir(), `{command: [sh, -c, 'sleep 60 > /dev/null 2>&1 & echo $!'], guarantee: at-most-once}`)
	testdb.Exec(t, p.pool, `SELECT stint.enqueue('q', '{}') FROM generate_series(1, 29)`)
	// No job's own exit status is taken for an orphan's.
	testdb.Await(t, p.pool, `SELECT count(*) = 30 FROM stint.finished_jobs`)
	for _, orphan := range testdb.Value[[]int](t, p.pool, `SELECT array_agg(result::int) FROM stint.finished_jobs`) {
		p.until("an orphan has been waited for", func() bool { return errors.Is(syscall.Kill(orphan, 0), syscall.ESRCH) })
	}
}
