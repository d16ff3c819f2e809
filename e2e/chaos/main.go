// Chaos runs producers and workers against a private Postgres, injects faults, and checks that every
// guarantee held. It touches only servers and processes that it started. See docs/reliability.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/stintq/stint/e2e/chaos/check"
)

// The ways to break the system on purpose, so as to see the checker notice.
const (
	breakFence           = "fence"
	breakAcknowledgement = "acknowledgement"
	breakWait            = "wait"
	breakUndo            = "undo"
	breakRelease         = "release"
	breakExpiry          = "expiry"
	breakRetry           = "retry"
)

type options struct {
	Seed                              uint64
	Jobs, Faults                      int
	Duration                          time.Duration
	Only, Break                       string
	Recovery, Citus, Upgrade, Compare bool
}

func main() {
	playRole()
	var o options
	flag.Uint64Var(&o.Seed, "seed", 1, "decides the jobs, and the faults' order, targets and lengths")
	flag.IntVar(&o.Jobs, "jobs", 1_000_000, "the least number of jobs to commit")
	flag.IntVar(&o.Faults, "faults", 500, "the least number of faults to inject")
	flag.DurationVar(&o.Duration, "duration", 11*time.Minute, "the time to spread both over, if the machine keeps up")
	flag.StringVar(&o.Only, "only", "", "inject just this kind of fault, such as kill or freeze")
	flag.StringVar(&o.Break, "break", "", "break this on purpose: fence, acknowledgement, wait, release, undo, expiry or retry")
	flag.BoolVar(&o.Upgrade, "upgrade", false, "start on the last release, and upgrade among the faults")
	flag.BoolVar(&o.Recovery, "recovery", false, "measure recovery times instead, one fault at a time")
	flag.BoolVar(&o.Compare, "compare", false, "check Citus's two-phase commit instead, and time it against one server")
	flag.BoolVar(&o.Citus, "citus", false, "distribute the application's tables over two nodes of Citus")
	flag.Parse()
	if o.Jobs < 1 || o.Faults < 1 || o.Duration < time.Second || o.Break != "" && breakages[o.Break] == "" && o.Break != breakAcknowledgement {
		flag.Usage()
		os.Exit(2)
	}
	if err := runLogged(o); err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		os.Exit(1)
	}
}

// runLogged keeps the log of a run that fails.
func runLogged(o options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	log, err := os.CreateTemp("", "stint-chaos-*.log")
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	var violations check.Violations
	switch {
	case o.Recovery:
		err = measureRecovery(ctx, o, os.Stdout, log)
	case o.Compare:
		err = compareCitus(ctx, os.Stdout)
	default:
		violations, err = run(ctx, o, os.Stdout, log)
	}
	if len(violations) > 0 {
		err = errors.Join(err, errors.New("a guarantee was broken"))
	}
	if err != nil {
		return fmt.Errorf("%w\nthe faults and the workers' logs are in %s", err, log.Name())
	}
	return os.Remove(log.Name())
}
