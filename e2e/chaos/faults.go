package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// A fault strikes, lasts a while, and heals. It reports whether it struck with jobs in flight.
type fault struct {
	name, title string
	// weight is how often it comes in each round of faults.
	weight int
	inject func(h *harness, ctx context.Context, random *rand.Rand) (inFlight bool, err error)
}

var faults = []fault{
	{"kill", "SIGKILL of a worker", 11, (*harness).kill},
	{"freeze", "SIGSTOP past the lease", 7, (*harness).freeze},
	{"freeze-large", "SIGSTOP in a large claim or result", 3, (*harness).freezeLarge},
	{"log", "blocked log", 3, (*harness).blockLog},
	{"stop", "stop in mid-job", 9, (*harness).stop},
	{"terminate", "pg_terminate_backend", 12, (*harness).terminate},
	{"crash", "Postgres crash and restart", 2, (*harness).crash},
	{"latency", "latency", 10, (*harness).latency},
	{"cut", "network cut", 9, (*harness).cut},
	{"half-open", "half-open connections", 5, (*harness).halfOpen},
	{"commit", "dropped answer to COMMIT", 12, (*harness).dropCommit},
	{"exhaust", "exhausted connections", 2, (*harness).exhaust},
	{"disk", "full disk", 2, (*harness).fillDisk},
	{"failover", "promotion of a synchronous replica", 1, (*harness).failOver},
	{"node", "crash of a Citus node", 6, (*harness).crashNode},
	{"move", "move of a Citus shard", 4, (*harness).moveShard},
}

// applies reports whether this run can have f.
func (h *harness) applies(f fault) bool {
	switch f.name {
	case "disk":
		return !h.Citus && h.cluster.mountErr == nil
	case "failover":
		return !h.Citus
	case "node", "move":
		return h.Citus
	case "upgrade":
		return h.Upgrade
	}
	return true
}

func between(random *rand.Rand, low, high time.Duration) time.Duration {
	return low + time.Duration(random.Int64N(int64(high-low)))
}

// mortal picks a worker other than the first, which has to get through the whole run as one process.
func (h *harness) mortal(random *rand.Rand) *node { return h.workers[1+random.IntN(workers-1)] }

// anyNode picks a worker, or one time in four a producer.
func (h *harness) anyNode(random *rand.Rand) *node {
	if random.IntN(4) == 0 {
		return h.producers[random.IntN(producers)]
	}
	return h.workers[random.IntN(workers)]
}

// aim waits a little for a handler to be between its effect and its return: in n if that is a worker,
// and otherwise in any.
func (h *harness) aim(ctx context.Context, n *node) bool {
	return eventually(ctx, 2*time.Second, 2*time.Millisecond, func() bool {
		for _, w := range h.workers {
			if (n == nil || n == w || n.role.Kind != "worker") && w.busy.Load() && !w.frozen.Load() {
				return true
			}
		}
		return false
	})
}

func (h *harness) kill(ctx context.Context, random *rand.Rand) (bool, error) {
	return h.replace(ctx, h.mortal(random), syscall.SIGKILL)
}

func (h *harness) stop(ctx context.Context, random *rand.Rand) (bool, error) {
	return h.replace(ctx, h.mortal(random), syscall.SIGTERM)
}

func (h *harness) replace(ctx context.Context, n *node, sig syscall.Signal) (bool, error) {
	n.processMu.Lock()
	defer n.processMu.Unlock()
	inFlight := h.aim(ctx, n)
	return inFlight, h.relaunch(ctx, n, sig)
}

// relaunch needs n.processMu.
func (h *harness) relaunch(ctx context.Context, n *node, sig syscall.Signal) error {
	if err := n.alive(); err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if err := n.process.end(limited, sig); err != nil {
		return err
	}
	return h.launch(n)
}

func (h *harness) freeze(ctx context.Context, random *rand.Rand) (bool, error) {
	return h.freezeAt(ctx, random, h.aim)
}

// freezeLarge waits until a large message has begun to pass, in either direction.
func (h *harness) freezeLarge(ctx context.Context, random *rand.Rand) (bool, error) {
	return h.freezeAt(ctx, random, func(_ context.Context, n *node) bool {
		select {
		case <-n.link.large:
			return true
		case <-time.After(4 * lease):
			return false
		}
	})
}

// blockLog fills the pipe that a worker logs to, and stops reading it.
func (h *harness) blockLog(ctx context.Context, random *rand.Rand) (bool, error) {
	n := h.workers[random.IntN(workers)]
	n.processMu.Lock()
	defer n.processMu.Unlock()
	inFlight := h.aim(ctx, n)
	defer n.process.log.block()()
	pause(ctx, between(random, 3*lease/2, 5*lease/2))
	return inFlight, nil
}

func (h *harness) freezeAt(ctx context.Context, random *rand.Rand, aim func(context.Context, *node) bool) (bool, error) {
	n := h.workers[random.IntN(workers)]
	n.processMu.Lock()
	defer n.processMu.Unlock()
	inFlight := aim(ctx, n)
	n.frozen.Store(true)
	defer n.frozen.Store(false)
	err := n.process.Signal(syscall.SIGSTOP)
	pause(ctx, between(random, 3*lease/2, 5*lease/2))
	return inFlight, errors.Join(err, n.process.Signal(syscall.SIGCONT))
}

func (h *harness) terminate(ctx context.Context, random *rand.Rand) (bool, error) {
	inFlight := h.aim(ctx, nil)
	var ended int
	// Another fault may have the server down, and then this one misses.
	_ = h.cluster.query(ctx, fmt.Sprintf(`
		SELECT count(*) FILTER (WHERE pg_terminate_backend(pid)) FROM (
			SELECT pid FROM pg_stat_activity WHERE usename = 'app' ORDER BY xact_start IS NULL AND pid %% 4 > 0, random() LIMIT %d) AS s`,
		1+random.IntN(8)), &ended)
	return inFlight && ended > 0, nil
}

func (h *harness) crash(ctx context.Context, random *rand.Rand) (bool, error) {
	h.serverMu.Lock()
	defer h.serverMu.Unlock()
	inFlight := h.aim(ctx, nil)
	err := h.cluster.primary.Crash()
	pause(ctx, between(random, 0, 3*lease/2))
	return inFlight, errors.Join(err, h.cluster.primary.Restart(ctx))
}

func (h *harness) latency(ctx context.Context, random *rand.Rand) (bool, error) {
	n := h.anyNode(random)
	inFlight := h.aim(ctx, n)
	delay := int64(between(random, 10*time.Millisecond, 300*time.Millisecond))
	n.link.delay.Add(delay)
	defer n.link.delay.Add(-delay)
	pause(ctx, between(random, lease/4, lease))
	return inFlight, nil
}

func (h *harness) cut(ctx context.Context, random *rand.Rand) (bool, error) {
	n := h.anyNode(random)
	inFlight := h.aim(ctx, n)
	err := n.link.route("")
	pause(ctx, between(random, 0, 3*lease/2))
	return inFlight, errors.Join(err, h.reroute(n))
}

func (h *harness) halfOpen(ctx context.Context, random *rand.Rand) (bool, error) {
	n := h.anyNode(random)
	inFlight := h.aim(ctx, n)
	n.link.silences.Add(1)
	return inFlight, nil
}

func (h *harness) dropCommit(ctx context.Context, random *rand.Rand) (bool, error) {
	l := h.anyNode(random).link
	l.dropCommit.Store(true)
	return eventually(ctx, 2*time.Second, 5*time.Millisecond, func() bool { return !l.dropCommit.Load() }), nil
}

// exhaust takes every free connection, and then those of the application too.
func (h *harness) exhaust(ctx context.Context, random *rand.Rand) (bool, error) {
	h.serverMu.Lock()
	defer h.serverMu.Unlock()
	var hogs []*pgconn.PgConn
	defer func() {
		for _, conn := range hogs {
			_ = conn.Close(ctx)
		}
	}()
	// The superuser's connections are beyond the reach of terminate.
	hog := func() (full bool) {
		for {
			conn, err := pgconn.Connect(ctx, h.cluster.url())
			if err != nil {
				refusal, ok := errors.AsType[*pgconn.PgError](err)
				return ok && refusal.Code == "53300"
			}
			hogs = append(hogs, conn)
		}
	}
	if !hog() || len(hogs) == 0 {
		return false, nil
	}
	inFlight := h.aim(ctx, nil)
	err := hogs[0].Exec(ctx, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'app' AND pid % 2 = 0`).Close()
	eventually(ctx, between(random, lease/2, 3*lease/2), 100*time.Millisecond, func() bool { hog(); return false })
	return inFlight, err
}

func (h *harness) fillDisk(ctx context.Context, random *rand.Rand) (bool, error) {
	h.serverMu.Lock()
	defer h.serverMu.Unlock()
	inFlight := h.aim(ctx, nil)
	if err := h.cluster.fillDisk(ctx); err != nil {
		return false, err
	}
	// It has struck once a write has failed, which this one does if nothing else has used up the slack.
	failed := h.cluster.query(ctx, `CREATE TEMPORARY TABLE ballast AS SELECT repeat('x', 1000) FROM generate_series(1, 100000)`) != nil
	pause(ctx, between(random, lease/2, 3*lease/2))
	return inFlight && failed, h.cluster.freeDisk(ctx)
}

func (h *harness) failOver(ctx context.Context, _ *rand.Rand) (bool, error) {
	h.serverMu.Lock()
	defer h.serverMu.Unlock()
	standby, err := h.cluster.addStandby(ctx)
	if err != nil {
		return false, err
	}
	inFlight := eventually(ctx, 3*lease, 0, func() bool { return h.aim(ctx, nil) }) // This fault is too rare to waste.
	err = h.cluster.replacePrimary(standby)
	// Clients reach the standby a moment before it takes writes.
	for _, n := range h.nodes() {
		err = errors.Join(err, h.reroute(n))
	}
	pause(ctx, lease/4)
	return inFlight, errors.Join(err, h.cluster.promote(ctx))
}
