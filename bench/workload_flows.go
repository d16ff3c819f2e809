package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/flow"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

// The flows that both stint and DBOS have.
const (
	handlerSteps   = "steps"   // each step inserts a row
	handlerOutside = "outside" // each step does nothing, outside any transaction
	handlerCalls   = "calls"   // one child after another
	handlerFanOut  = "fan-out" // children in parallel, whose results are all read
	handlerSignal  = "signal"
)

const (
	handlerLongFlow = "long-flow"
	longFlowWaits   = 1000

	signalDelay metric = "ms from a signal's commit to the next step, p50"
	laterWait   metric = "cost of the 1,000th wait over the 10th"
)

func flowLength(handler string) int {
	return map[string]int{handlerSteps: 5, handlerOutside: 5, handlerCalls: 5, handlerFanOut: 1000, handlerSignal: 1}[handler]
}

func init() {
	for i, w := range []struct {
		handler, title string
		flows          int
		ratio          float64
	}{
		{handlerSteps, "Flows of five database steps", 5000, 3},
		{handlerOutside, "Flows of five outside steps", 3000, 1.3},
		{handlerCalls, "Flows that call five children in turn", 1000, 2},
		{handlerFanOut, "Flows that fan out to 1,000 children", 10, 2},
	} {
		name := "flow-" + w.handler
		register(workload{
			name: name, title: w.title, order: 63 + i,
			cases:   each(drainFlows(w.handler, w.flows), dbosSystem, stint),
			targets: []target{faster(caseID(name+"/stint"), w.ratio, caseID(name+"/dbos"))},
		})
		stintHandlers[w.handler] = stintFlow
	}
	stintHandlers[handlerSignal], stintHandlers[handlerLongFlow] = stintFlow, longFlow
	register(workload{
		name: "flow-signal", title: "From a signal to the next step", order: 132,
		cases:   each(signals, dbosSystem, stint),
		targets: []target{{of: "flow-signal/stint", metric: signalDelay, against: []caseID{"flow-signal/dbos"}, atMost: 1}},
	})
	register(workload{
		name: "flow-long", title: "One flow of 1,000 waits", order: 67,
		cases:   each(oneLongFlow, stint),
		targets: []target{{of: "flow-long/stint", metric: laterWait, atMost: 5}},
	})
	register(workload{
		name: "flow-sleeping", title: "Beside a million sleeping flows", order: 68, long: true,
		cases:   each(besideSleeping, stint),
		targets: []target{faster("flow-sleeping/stint", 0.95, "drain/stint"), {of: "flow-sleeping/stint", metric: memory, atMost: 100}},
	})
}

// flowSpec has the settings at which each system was fastest.
func flowSpec(t *trial, handler string) spec {
	s := spec{Handler: handler, settings: settings{Concurrency: 100, Pool: 17}, Queues: []string{"q0", "children"}}
	if t.system.driver == "stint" && (handler == handlerCalls || handler == handlerFanOut) {
		s.Concurrency = 2000
	}
	if given := t.opts.overrides[t.system.name]; given != (settings{}) {
		s.settings = given
	}
	return s
}

func stintFlow(q jobs.Queue[payload], s spec, mark func(int)) worker.Handler {
	children := jobs.NewQueue[payload]("children")
	if q == children {
		return worker.AtLeastOnce(q, func(_ context.Context, job *worker.Job[payload]) error {
			job.SetResult(job.Payload.N)
			return nil
		})
	}
	return flow.Handler(q, func(ctx context.Context, f *flow.Flow, job *worker.Job[payload]) (err error) {
		if s.Handler == handlerFanOut {
			var results flow.Results[int]
			results, err = flow.CallMany[int](ctx, f, "all", children, slices.Repeat([]payload{job.Payload}, flowLength(s.Handler)))
			for _, childErr := range results.All(ctx) {
				err = errors.Join(err, childErr)
			}
		}
		for i := 0; s.Handler != handlerFanOut && i < flowLength(s.Handler) && err == nil; i++ {
			switch name := strconv.Itoa(i); s.Handler {
			case handlerSteps:
				_, err = flow.Step(ctx, f, name, func(ctx context.Context, tx pgx.Tx) (int, error) {
					_, err := tx.Exec(ctx, insertEffect, job.Payload.N)
					return i, err
				})
			case handlerOutside:
				_, err = flow.AtLeastOnce(ctx, f, name, func(context.Context, flow.Attempt) (int, error) { return i, nil })
			case handlerCalls:
				_, err = flow.Call[int](ctx, f, name, children, job.Payload)
			case handlerSignal:
				_, err = flow.Await[int](ctx, f, "go", time.Hour)
			}
		}
		if err == nil {
			mark(job.Payload.N)
		}
		return err
	})
}

func drainFlows(handler string, flows int) func(*trial) error {
	return func(t *trial) error {
		total := max(2, int(float64(flows)*t.opts.scale))
		if err := t.drain(backlog{jobs: total}, flowSpec(t, handler), 0); err != nil || handler != handlerSteps {
			return err
		}
		return t.checkRows("SELECT n FROM effects GROUP BY n HAVING count(*) = 5", total, 0)
	}
}

func signals(t *trial) error {
	const total = 100
	send, waiting := `SELECT stint.signal(id, 'go', '1') FROM stint._waiting_jobs WHERE (payload -> 'n')::integer = $1`, `stint._waiting_jobs`
	if t.system == dbosSystem {
		send, waiting = `SELECT dbos.send_message('f' || $1::integer, '1', 'go')`, `dbos.workflow_status WHERE status = 'PENDING'`
	}
	s := flowSpec(t, handlerSignal)
	s.Timed = total
	if err := t.prepare(backlog{jobs: total}); err != nil {
		return err
	}
	workers, err := t.idleWorkers(s)
	for n := 0; err == nil && n < total; {
		err = errors.Join(t.sleep(300*time.Millisecond), t.db.QueryRow(t.ctx, "SELECT count(*) FROM "+waiting).Scan(&n))
	}
	var sent [total]time.Time
	for n := 0; err == nil && n < total; n++ {
		err = pgx.BeginFunc(t.ctx, t.db, func(tx pgx.Tx) error {
			_, err := tx.Exec(t.ctx, send, n)
			err = errors.Join(err, t.sleep(30*time.Millisecond))
			sent[n] = time.Now()
			return err
		})
	}
	if err == nil {
		_, err = t.settle(workers, total)
	}
	if err == nil {
		_, err = t.finish(workers, total)
	}
	var delays []float64
	for n, at := range starts(t.tallies) {
		delays = append(delays, milliseconds(at.Sub(sent[n])))
	}
	if err == nil {
		t.set(signalDelay, median(delays))
	}
	return err
}

// longFlow marks each wait as it first gets past it.
func longFlow(q jobs.Queue[payload], _ spec, mark func(int)) worker.Handler {
	passed := 0
	return flow.Handler(q, func(ctx context.Context, f *flow.Flow, _ *worker.Job[payload]) error {
		for n := range longFlowWaits {
			if err := flow.Sleep(ctx, f, fmt.Sprint("wait ", n), time.Microsecond); err != nil {
				return err
			}
			if n == passed {
				passed++
				mark(n)
			}
		}
		return nil
	}, worker.Concurrency(1))
}

func oneLongFlow(t *trial) error {
	if err := t.prepare(backlog{jobs: 1}); err != nil {
		return err
	}
	t.backlog.jobs = longFlowWaits
	if err := t.runDrain(spec{Handler: handlerLongFlow, Timed: longFlowWaits}, 0); err != nil {
		return err
	}
	times := starts(t.tallies)
	around := func(middle int) float64 {
		var gaps []float64
		for n := middle - 5; n < middle+5; n++ {
			gaps = append(gaps, milliseconds(times[n].Sub(times[n-1])))
		}
		return median(gaps)
	}
	t.set(laterWait, around(longFlowWaits-5)/around(10))
	return nil
}

// sleepersSQL stores $1 flows as stint._save_flow leaves one that sleeps for a day.
const sleepersSQL = `
WITH ids AS MATERIALIZED (SELECT nextval('stint._job_ids') AS id FROM generate_series(1, $1::integer)),
flows AS (INSERT INTO stint._waiting_jobs
          SELECT c.* FROM (TABLE stint.jobs LIMIT 1) AS j, ids, jsonb_populate_record(NULL::stint.jobs, to_jsonb(j)
              || jsonb_build_object('id', ids.id, '_extras', '{"flow": true, "awaits": 1, "linked": true}'::jsonb)) AS c),
steps AS (INSERT INTO stint._steps (job_id, seq, name, kind, state, started_at, deadline)
          SELECT id, 1, 'nap', 'sleep', 'waiting', now(), now() + interval '1 day' FROM ids)
INSERT INTO stint._wait_notes (kind, job_id, due_at) SELECT 'alarm', id, now() + interval '1 day' FROM ids`

func besideSleeping(t *trial) error { return t.drainBeside(sleepersSQL) }
