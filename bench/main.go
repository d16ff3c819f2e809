// Bench measures stint beside River, Graphile Worker, pg-boss and DBOS on one Postgres. README.md has the method.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// trialTimeout ends a trial that hangs in a way that patience does not see.
const trialTimeout = time.Hour

func main() {
	if spec := os.Getenv(specVariable); spec != "" {
		if err := serve(context.Background(), spec); err != nil {
			fatal(err)
		}
		return
	}
	opts, err := parseOptions(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	if err := run(opts); err != nil {
		fatal(err)
	}
}

func fatal(err error) {
	fmt.Fprintln(os.Stderr, "bench:", err)
	os.Exit(1)
}

// run reports what it has measured even if it is interrupted or a case fails.
func run(opts *options) (err error) {
	ctx, cancel := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer cancel()
	if opts.profile != "" {
		if err := os.MkdirAll(opts.profile, 0o755); err != nil {
			return err
		}
	}
	if opts.node == "" && opts.needsNode() {
		if opts.node, err = installNode(ctx); err != nil {
			return err
		}
	}
	var twin string
	if opts.commit != "" {
		dir, err := os.MkdirTemp("", "stint-bench-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		if twin, err = buildCommit(ctx, opts.commit, dir); err != nil {
			return err
		}
	}
	srv, err := startServer(ctx, opts.node)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, srv.postgres.Stop()) }()
	rep := &report{Commit: opts.commit}
	if rep.Environment, err = describe(ctx, srv, opts); err != nil {
		return err
	}

	began := time.Now()
	for round := 1; round <= opts.rounds; round++ {
		for _, id := range opts.plan(round) {
			r := runTrial(ctx, srv, opts, id, round, twin)
			if ctx.Err() != nil {
				fmt.Print(rep.markdown())
				return errors.New("interrupted")
			}
			fmt.Fprintf(os.Stderr, "%6s  round %d  %-30s %s\n", time.Since(began).Round(time.Second), round, id, r)
			rep.Results = append(rep.Results, r)
			if err := save(rep, opts); err != nil {
				return err
			}
		}
	}
	fmt.Print(rep.markdown())
	if slices.ContainsFunc(rep.Results, func(r *result) bool { return r.Error != "" }) {
		return errors.New("some cases failed")
	}
	return nil
}

// runTrial takes the program that -commit built as twin.
func runTrial(ctx context.Context, srv *server, opts *options, id caseID, round int, twin string) *result {
	_, c := findCase(id)
	if id.isTwin() {
		c.system = new(*c.system)
		c.system.program = twin
	}
	r := &result{Case: id, Round: round, Values: map[metric]float64{}}
	limited, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	t := &trial{ctx: limited, opts: opts, server: srv, system: c.system, result: r, tick: tick}
	err := c.run(t)
	if err == nil && opts.profile != "" {
		err = t.writeStatements()
	}
	if err := errors.Join(err, t.close(ctx)); err != nil {
		r.Error = err.Error()
	}
	return r
}

// save writes the files that were asked for, with what is known so far.
func save(rep *report, opts *options) error {
	if curves := snapshotCurves(rep.Results); opts.svg != "" && len(curves) > 0 {
		svg := chart("Draining a backlog while an old snapshot stays open", "Seconds since the worker started", "Jobs a second", curves)
		if err := writeFile(opts.svg, []byte(svg)); err != nil {
			return err
		}
	}
	if opts.json == "" {
		return nil
	}
	text, err := json.Marshal(rep)
	if err != nil {
		return err
	}
	return writeFile(opts.json, append(text, '\n'))
}

func writeFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o644)
}
