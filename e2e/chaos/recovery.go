package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/worker"
)

const recoveryTrials = 5

// probe is a worker with the default Config, which prints the queue of each job that it starts.
// Number 0 then keeps the job for ever.
func probe(ctx context.Context, r role) error {
	pool, err := pgxpool.New(ctx, r.Database)
	if err != nil {
		return err
	}
	started := func(ctx context.Context, job *worker.Job[payload]) error {
		if err := json.NewEncoder(os.Stdout).Encode(job.Queue); err != nil || r.Index > 0 {
			return err
		}
		<-ctx.Done()
		return ctx.Err()
	}
	w, err := worker.New(pool, worker.Config{}, worker.AtLeastOnce(mail, started),
		worker.Transactional(charges, func(ctx context.Context, tx pgx.Tx, job *worker.Job[payload]) error {
			if _, err := tx.Exec(ctx, effectSQL, job.ID); err != nil {
				return err
			}
			return started(ctx, job)
		}))
	if err != nil {
		return err
	}
	return w.Run(ctx)
}

// A stopwatch times how long work takes to resume after one fault at a time.
type stopwatch struct {
	cluster *cluster
	program string
	link    *link
	log     io.Writer
	random  *rand.Rand
	starts  chan string
	names   []string
	times   map[string][]time.Duration
}

func measureRecovery(ctx context.Context, o options, out, log io.Writer) (err error) {
	s := &stopwatch{log: log, random: rand.New(rand.NewPCG(o.Seed, 0)), starts: make(chan string, 16), times: map[string][]time.Duration{}}
	if s.cluster, err = startCluster(ctx, o.Citus); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.cluster.close()) }()
	s.program, err = setUp(ctx, s.cluster, o, log)
	if err := errors.Join(err, s.cluster.query(ctx, pauseTicksSQL)); err != nil {
		return err
	}
	if s.link, err = newLink(s.cluster.address.Load().Host); err != nil {
		return err
	}
	defer func() { _ = s.link.route("") }()
	for range recoveryTrials {
		if err := s.trial(ctx); err != nil {
			return err
		}
	}
	var charged int
	if err := s.cluster.query(ctx, `SELECT sum(attempts - 1) FROM stint.finished_jobs`, &charged); err != nil {
		return err
	}

	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "UNTIL A JOB RUNS, AFTER\tMEDIAN\tWORST OF %d\n", recoveryTrials)
	for _, name := range s.names {
		times := slices.Sorted(slices.Values(s.times[name]))
		fmt.Fprintf(w, "%s\t%.2f s\t%.2f s\n", name, times[len(times)/2].Seconds(), times[len(times)-1].Seconds())
	}
	fmt.Fprintf(w, "\nattempts used up: %d\n", charged)
	return w.Flush()
}

func (s *stopwatch) trial(ctx context.Context) error {
	const enqueueBoth = `SELECT stint.enqueue('charges', '{}'), stint.enqueue('mail', '{}')`
	doomed, err := s.spawn(0)
	if err != nil {
		return err
	}
	defer func() { _ = doomed.end(ctx, syscall.SIGKILL) }()
	if err := errors.Join(s.cluster.query(ctx, enqueueBoth), s.next(ctx), s.next(ctx)); err != nil {
		return err
	}
	survivor, err := s.spawn(1)
	if err != nil {
		return err
	}
	defer func() { _ = survivor.end(ctx, syscall.SIGKILL) }()
	if err := s.cluster.await(ctx, time.Minute, `SELECT count(*) = 2 FROM stint.workers WHERE _connected`); err != nil {
		return err
	}

	// The pauses put each fault at a random point of the worker's timers.
	pause(ctx, between(s.random, time.Second, 2*time.Second))
	began := time.Now()
	if err := errors.Join(doomed.end(ctx, syscall.SIGKILL),
		s.lap(ctx, began, "SIGKILL, transactional"), s.lap(ctx, began, "SIGKILL, outside"), s.idle(ctx)); err != nil {
		return err
	}

	if err := errors.Join(s.cluster.query(ctx, `SELECT stint.enqueue('charges', '{}', run_at => now() + '2 s')`), s.cluster.primary.Crash()); err != nil {
		return err
	}
	pause(ctx, between(s.random, 3*time.Second, 4*time.Second))
	if err := s.cluster.primary.Restart(ctx); err != nil {
		return err
	}
	if err := errors.Join(s.lap(ctx, time.Now(), "the database's return"), s.idle(ctx)); err != nil {
		return err
	}

	pause(ctx, between(s.random, time.Second, 2*time.Second))
	began = time.Now()
	s.link.silences.Add(1)
	return errors.Join(s.cluster.query(ctx, `SELECT stint.enqueue('charges', '{}')`),
		s.lap(ctx, began, "every connection goes half-open"), s.idle(ctx),
		survivor.end(ctx, syscall.SIGTERM))
}

func (s *stopwatch) spawn(index int) (*process, error) {
	r := role{Kind: "probe", Index: index, Database: s.cluster.appURL(s.link.host)}
	return spawn(s.program, r, s.log, func(queue string) { s.starts <- queue })
}

func (s *stopwatch) idle(ctx context.Context) error {
	return s.cluster.await(ctx, time.Minute, drainedSQL)
}

// next waits for a job to start.
func (s *stopwatch) next(ctx context.Context) error {
	select {
	case <-s.starts:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(time.Minute):
		return errors.New("no job started within a minute")
	}
}

func (s *stopwatch) lap(ctx context.Context, began time.Time, name string) error {
	err := s.next(ctx)
	if s.times[name] == nil {
		s.names = append(s.names, name)
	}
	s.times[name] = append(s.times[name], time.Since(began))
	return err
}
