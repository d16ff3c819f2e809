package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/stintq/stint/e2e/chaos/check"
)

// maxOverlap is the most faults under way at once.
const maxOverlap = 6

// A node is a worker or producer, through all the processes that play it.
type node struct {
	role role
	link *link

	processMu sync.Mutex
	process   *process
	// program is the release's until an upgrade.
	program string

	busy, frozen atomic.Bool
	succeeded    atomic.Int64
}

func (n *node) alive() error {
	if n.process.ended() {
		return errors.Join(fmt.Errorf("%s %d ended by itself", n.role.Kind, n.role.Index), n.process.err)
	}
	return nil
}

type harness struct {
	options
	out, log io.Writer
	// program is what processes start as.
	program string

	// serverMu is held by a fault that needs the server to itself.
	serverMu           sync.Mutex
	cluster            *cluster
	workers, producers []*node
	provider           provider

	committed atomic.Int64
	mu        sync.Mutex
	receipts  []check.Receipt
	tallies   map[string]tally
}

// A tally counts the faults of one kind.
type tally struct{ injected, inFlight int }

// run returns an error if the run could not be completed, or a process did not recover.
func run(ctx context.Context, o options, out, log io.Writer) (v check.Violations, err error) {
	h := &harness{options: o, out: out, log: log, tallies: map[string]tally{}}
	if h.cluster, err = startCluster(ctx, o.Citus); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, h.cluster.close()) }()
	if h.program, err = setUp(ctx, h.cluster, o, log); err != nil {
		return nil, err
	}
	service, err := newService(ctx, h.cluster)
	if err != nil {
		return nil, err
	}
	defer service.pool.Close()
	mux := http.NewServeMux()
	mux.Handle("/", &h.provider)
	mux.Handle("/service", service)
	outside := httptest.NewServer(mux)
	defer outside.Close()
	defer h.dismiss()
	if err := errors.Join(h.hire(&h.workers, "worker", workers, outside.URL), h.hire(&h.producers, "producer", producers, "")); err != nil {
		return nil, err
	}

	if !eventually(ctx, time.Minute, 10*time.Millisecond, func() bool { return h.aim(ctx, nil) }) {
		return nil, errors.New("no worker has started a job")
	}
	operating, stopOperating := context.WithCancel(ctx)
	defer stopOperating()
	go h.operate(operating)
	began := time.Now()
	if err := h.injectAll(ctx); err != nil {
		return nil, err
	}
	fmt.Fprintf(out, "%v: the last fault is over\n", time.Since(began).Round(time.Second))
	// What went wrong in the end is easier to see with the checker's report beside it.
	recovered := h.windDown(ctx)
	took := time.Since(began)
	stopOperating()
	h.dismiss()
	outside.Close()
	if o.Citus {
		recovered = errors.Join(recovered, h.cluster.await(ctx, time.Minute, recoveredSQL))
	}

	history := &check.History{Rules: rules, Distributed: o.Citus, Receipts: h.receipts, Sends: h.provider.sends}
	conn, err := pgx.Connect(ctx, h.cluster.url())
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close(ctx) }()
	if err := history.Load(ctx, conn); err != nil {
		return nil, err
	}
	v = check.Check(history)
	h.report(history, v, conn.PgConn().ParameterStatus("server_version"), took)
	return v, recovered
}

func (h *harness) nodes() []*node { return slices.Concat(h.workers, h.producers) }

func (h *harness) hire(nodes *[]*node, kind string, count int, provider string) error {
	for i := range count {
		l, err := newLink(h.cluster.address.Load().Host)
		if err != nil {
			return err
		}
		n := &node{link: l, program: h.program, role: role{Kind: kind, Index: i, Database: h.cluster.appURL(l.host), Provider: provider, Options: h.options}}
		if err := h.launch(n); err != nil {
			return errors.Join(err, l.route(""))
		}
		*nodes = append(*nodes, n)
	}
	return nil
}

func (h *harness) launch(n *node) (err error) {
	var p *process
	// A new process prints no pulse until one of these changes.
	n.busy.Store(false)
	n.succeeded.Store(0)
	if n.role.Kind == "worker" {
		p, err = spawn(n.program, n.role, h.log, func(line pulse) {
			n.busy.Store(line.Busy)
			n.succeeded.Store(line.Succeeded)
		})
	} else {
		p, err = spawn(n.program, n.role, h.log, func(line journalLine) {
			h.committed.Add(int64(line.Added))
			h.mu.Lock()
			defer h.mu.Unlock()
			h.receipts = append(h.receipts, line.Receipt)
		})
	}
	if err == nil {
		n.process = p
	}
	return err
}

func (h *harness) dismiss() {
	for _, n := range h.nodes() {
		_ = n.process.end(context.Background(), syscall.SIGKILL)
		_ = n.link.route("")
	}
}

// reroute points n at the primary. The lock keeps the end of a cut from undoing a failover.
func (h *harness) reroute(n *node) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return n.link.route(h.cluster.address.Load().Host)
}

// round is one of each kind of fault, and then the rest by weight, so that a short run meets them all.
func (h *harness) round(random *rand.Rand) []fault {
	var first, rest []fault
	for _, f := range faults {
		if (h.Only == "" || h.Only == f.name) && h.applies(f) {
			first, rest = append(first, f), append(rest, slices.Repeat([]fault{f}, f.weight-1)...)
		}
	}
	for _, deck := range [][]fault{first, rest} {
		random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
	}
	return append(first, rest...)
}

// injectAll goes on until there have been both enough faults and enough jobs, and a while longer
// if all have missed the breakage.
func (h *harness) injectAll(ctx context.Context) error {
	random := rand.New(rand.NewPCG(h.Seed, 0))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxOverlap)
	began, gap := time.Now(), h.Duration/time.Duration(h.Faults)
	var deck []fault
	if h.Upgrade {
		group.Go(func() error { return h.inject(ctx, upgradeFault, nil) })
	}
	for i := 0; i < h.Faults || h.committed.Load() < int64(h.Jobs) || i < 10*h.Faults && h.missedBreakage(ctx); i++ {
		if !pause(ctx, max(time.Until(began.Add(gap*time.Duration(i)+between(random, 0, gap))), gap/4)) {
			return errors.Join(group.Wait(), ctx.Err())
		}
		if len(deck) == 0 {
			if deck = h.round(random); len(deck) == 0 {
				return errors.Join(fmt.Errorf("there is no fault %q here", h.Only), h.cluster.mountErr)
			}
		}
		f, own := deck[0], rand.New(rand.NewPCG(random.Uint64(), 0))
		deck = deck[1:]
		group.Go(func() error { return h.inject(ctx, f, own) })
		if (i+1)%25 == 0 {
			fmt.Fprintf(h.out, "%v: %d faults, %d jobs\n", time.Since(began).Round(time.Second), i+1, h.committed.Load())
		}
	}
	return group.Wait()
}

// missedBreakage reports whether a breakage that shows only when a fault strikes in mid-job has yet to repeat an effect.
func (h *harness) missedBreakage(ctx context.Context) bool {
	if h.Break != breakFence && h.Break != breakAcknowledgement {
		return false
	}
	var repeated bool
	return h.cluster.query(ctx, `SELECT count(*) > count(DISTINCT job_id) FROM ledger`, &repeated) != nil || !repeated
}

func (h *harness) inject(ctx context.Context, f fault, random *rand.Rand) error {
	began := time.Now()
	inFlight, err := f.inject(h, ctx, random)
	fmt.Fprintf(h.log, "fault: %s, from %s to %s\n", f.name, began.Format(time.StampMilli), time.Now().Format(time.StampMilli))
	if err != nil {
		return fmt.Errorf("%s: %w", f.title, err)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	t := h.tallies[f.name]
	if t.injected++; inFlight {
		t.inFlight++
	}
	h.tallies[f.name] = t
	return nil
}

// windDown sees that every worker is at work again, and then lets the jobs run out.
func (h *harness) windDown(ctx context.Context) (err error) {
	for _, n := range h.workers {
		before := n.succeeded.Load()
		if !eventually(ctx, 30*time.Second, 10*time.Millisecond, func() bool { return n.succeeded.Load() > before }) {
			err = errors.Join(err, fmt.Errorf("worker %d finishes no more jobs", n.role.Index))
		}
	}
	for _, n := range h.producers {
		err = errors.Join(err, n.alive(), n.process.end(ctx, syscall.SIGTERM))
	}
	// A machine that has not kept up has a backlog in proportion to the run.
	err = errors.Join(err,
		h.cluster.query(ctx, pauseTicksSQL),
		h.cluster.await(ctx, 3*time.Minute+h.Duration, drainedSQL))
	for _, n := range h.workers {
		err = errors.Join(err, n.alive())
	}
	return err
}

// pause reports whether ctx is still live after d.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

// eventually reports whether done comes true within limit.
func eventually(ctx context.Context, limit, every time.Duration, done func() bool) bool {
	for deadline := time.Now().Add(limit); !done(); {
		if time.Now().After(deadline) || !pause(ctx, every) {
			return false
		}
	}
	return true
}
