package flow_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/flow"
	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

// A cutConn breaks when cut says so: before a request is sent, or before its answer is read.
type cutConn struct {
	net.Conn
	cut func() bool
}

func (c cutConn) Write(p []byte) (int, error) {
	if c.cut() {
		return 0, errors.Join(net.ErrClosed, c.Close())
	}
	n, err := c.Conn.Write(p)
	if c.cut() {
		return n, c.Close()
	}
	return n, err
}

// cutting returns the shop as a worker sees it whose connections break once it has started.
func (s *shop) cutting(cut func() bool) *shop {
	config := s.pool.Config()
	dial := config.ConnConfig.DialFunc
	config.ConnConfig.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		return cutConn{conn, cut}, err
	}
	pool, err := pgxpool.NewWithConfig(s.Context(), config)
	s.must(err)
	s.Cleanup(pool.Close)
	return &shop{s.T, pool}
}

func TestACutAtAnyStatementLeavesEachStepAndUndoDoneOnce(t *testing.T) {
	s := newShop(t)
	var countdown atomic.Int64
	s.cutting(func() bool { return countdown.Add(-1) == 0 }).serve(append(helpers(), handler(saga(func(ctx context.Context, f *flow.Flow) error {
		return call(ctx, f, "declined")
	})))...)
	// The first flow warms the connections, and the last is one that ended before its cut.
	for n := int64(0); n < 20 || countdown.Load() <= 0; n++ {
		countdown.Store(n)
		id := s.enqueue()
		s.awaitState(id, "dead undone")
		s.want(allUndone, `SELECT entry FROM ledger WHERE flow = $1 ORDER BY n`, fmt.Sprint(id))
	}
}

// perform runs the step that a name such as "call 3" stands for.
func perform(ctx context.Context, f *flow.Flow, name string) (err error) {
	switch kind, _, _ := strings.Cut(name, " "); kind {
	case "step":
		return write(ctx, f, name, undo(name))
	case "call", "declined":
		return call(ctx, f, name, undo(name))
	case "many":
		_, err = flow.CallMany[string](ctx, f, name, works, []string{name}, undo(name))
		return err
	case "outside":
		_, err = flow.AtLeastOnce(ctx, f, name, func(context.Context, flow.Attempt) (int, error) { return 0, nil })
		return err
	case "sleep":
		return flow.Sleep(ctx, f, name, time.Millisecond)
	}
	return await(ctx, f, name, 0)
}

func TestRandomFlowsMatchTheModel(t *testing.T) {
	s, random := newShop(t), rand.New(rand.NewPCG(testdb.Seed(), 0))
	programs := jobs.NewQueue[[]string]("programs")
	// The newer code begins with a further step, which has no undo, and has lost its sleeps.
	version := func(newer bool) worker.Handler {
		return flow.Handler(programs, func(ctx context.Context, f *flow.Flow, job *worker.Job[[]string]) (err error) {
			if newer {
				err = write(ctx, f, "added")
			}
			for _, name := range job.Payload {
				if err == nil && (!newer || !strings.HasPrefix(name, "sleep")) {
					err = perform(ctx, f, name)
				}
			}
			return err
		})
	}
	var chances atomic.Int64
	var cutting atomic.Bool
	for _, newer := range []bool{false, true} {
		s.cutting(func() bool { return cutting.Load() && chances.Add(1)%151 == 0 }).serve(append(helpers(), version(newer))...)
	}
	testdb.Await(t, s.pool, `SELECT count(*) = 2 FROM stint.workers`)

	kinds := []string{"step", "step", "call", "call", "many", "outside", "sleep", "await", "step", "call", "await", "declined"}
	flows, cancelled := map[int64][]string{}, map[int64]bool{}
	var acts []func()
	for i := range 150 {
		var program []string
		for n := range 1 + random.IntN(8) {
			program = append(program, fmt.Sprint(kinds[random.IntN(len(kinds))], " ", n))
		}
		ref, err := programs.Enqueue(t.Context(), s.pool, program)
		s.must(err)
		flows[ref.ID], cancelled[ref.ID] = program, random.IntN(4) == 0
		for _, name := range program {
			if strings.HasPrefix(name, "await") {
				acts = append(acts, func() { testdb.Exec(t, s.pool, `SELECT stint.signal($1, $2)`, ref.ID, name) })
			}
		}
		if cancelled[ref.ID] {
			acts = append(acts, func() { testdb.Exec(t, s.pool, `SELECT stint.cancel($1)`, ref.ID) })
		}
		cutting.Store(i > 10)
	}
	for _, i := range random.Perm(len(acts)) {
		acts[i]()
	}
	testdb.Await(t, s.pool, `SELECT NOT EXISTS (TABLE stint._live_jobs)`)
	cutting.Store(false)

	for id, program := range flows {
		rows, _ := s.pool.Query(t.Context(), `SELECT entry FROM ledger WHERE flow = $1 ORDER BY n`, fmt.Sprint(id))
		ledger, err := pgx.CollectRows(rows, pgx.RowTo[string])
		s.must(err)
		state := testdb.Value[string](t, s.pool, stateSQL, id)
		if !allowed(program, cancelled[id], state, ledger) {
			t.Errorf("flow %d %q, cancelled %v, is %s with %q", id, program, cancelled[id], state, ledger)
		}
	}
}

// allowed is the model: a flow's effects are its program's in order, up to where it stopped, and unless it
// succeeded their undos follow in reverse.
func allowed(program []string, cancelled bool, state string, ledger []string) bool {
	if i := slices.Index(ledger, "added"); i >= 0 {
		ledger = slices.Delete(slices.Clone(ledger), i, i+1)
	}
	var effects []string
	end := "succeeded"
	for _, name := range program {
		if kind, _, _ := strings.Cut(name, " "); kind == "declined" {
			end = "dead undone"
			break
		} else if kind == "step" || kind == "call" || kind == "many" {
			effects = append(effects, name)
		}
	}
	if cancelled && state == "cancelled" {
		end, effects = state, effects[:min(len(ledger)/2, len(effects))]
	}
	want := slices.Clone(effects)
	for _, name := range slices.Backward(effects) {
		if end != "succeeded" {
			want = append(want, "undo "+name)
		}
	}
	return state == end && slices.Equal(ledger, want)
}
