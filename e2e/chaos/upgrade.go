package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/stintq/stint/e2e/releases"
)

// upgradeFault comes once, in a run that starts on the last release.
var upgradeFault = fault{"upgrade", "upgrade from the last release", 1, (*harness).upgrade}

// installRelease builds the release's program, and has it make its schema.
func installRelease(ctx context.Context, c *cluster, log io.Writer) (program string, err error) {
	bin, err := releases.Build(ctx, "chaos/testdata/release", filepath.Join(c.dir, "release"))
	if err != nil {
		return "", err
	}
	program = filepath.Join(bin, "release")
	p, err := spawn(program, role{Kind: "migrator", Database: c.url()}, log, func(struct{}) {})
	if err != nil {
		return "", err
	}
	<-p.done
	return program, p.err
}

// upgrade is a rolling deploy, while other faults go on. The release's processes run on each schema for a few leases.
func (h *harness) upgrade(ctx context.Context, _ *rand.Rand) (inFlight bool, err error) {
	pause(ctx, 4*lease)
	if !eventually(ctx, 2*time.Minute, 100*time.Millisecond, func() bool {
		inFlight = h.aim(ctx, nil)
		if err = setUpCurrent(ctx, h.cluster); err != nil {
			fmt.Fprintln(h.log, "upgrade:", err)
		}
		return err == nil
	}) {
		return false, errors.Join(err, ctx.Err())
	}
	pause(ctx, 3*lease)
	for _, n := range h.nodes() {
		if err := h.deploy(ctx, n); err != nil {
			return false, err
		}
	}
	return inFlight, nil
}

// deploy replaces a process of the release. The new one has another index, so that a producer repeats no number.
func (h *harness) deploy(ctx context.Context, n *node) (err error) {
	n.processMu.Lock()
	defer n.processMu.Unlock()
	if n.program, err = os.Executable(); err != nil {
		return err
	}
	n.role.Index += workers
	return h.relaunch(ctx, n, syscall.SIGTERM)
}
