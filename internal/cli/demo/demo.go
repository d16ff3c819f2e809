// Package demo is what "stint demo" runs: a shop whose payments meet rollbacks, repeats, a
// killed worker and a fault of its own, and an audit of its ledger afterwards.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/internal/localpg"
	"github.com/stintq/stint/migrations"
)

// Config says where the demo runs and where it prints.
type Config struct {
	// Server is the user's database, beside which the demo makes a scratch one. It must come from
	// pgxpool.ParseConfig. Nil means a private Postgres.
	Server *pgxpool.Config
	// Payments is how many orders commit.
	Payments int
	// Worker returns a command, not yet started, that calls [Work] with its standard input.
	Worker func() *exec.Cmd
	// Out gets the story. If a write fails, the demo stops.
	Out io.Writer
	// Terminal allows progress bars, and Color allows color.
	Terminal, Color bool
}

// A Demo is a scratch database with the shop's tables, and the processes that work on it.
type Demo struct {
	config  Config
	story   *story
	private *localpg.Server
	scratch *scratch
	pool    *pgxpool.Pool
	workers []*process
}

// Open creates the scratch database and its tables. The caller must call Close, unless Open fails.
func Open(ctx context.Context, config Config) (*Demo, error) {
	d := &Demo{config: config, story: newStory(config)}
	err := interrupted(ctx, d.open(ctx))
	if err == nil {
		return d, nil
	}
	if closeErr := d.Close(); closeErr != nil {
		// If this wrapped context.Canceled, it would be reported as a mere interruption.
		return nil, fmt.Errorf("%s; and then: %w", err.Error(), closeErr)
	}
	return nil, err
}

func (d *Demo) open(ctx context.Context) (err error) {
	d.story.step("Set up")
	server := d.config.Server
	if server == nil {
		d.story.say("Starting a private Postgres: an installed one, else a download.")
		if d.private, err = localpg.Start(ctx, localpg.Config{}); err != nil {
			return err
		}
		if server, err = pgxpool.ParseConfig(d.private.URL()); err != nil {
			return err
		}
	}
	if d.scratch, err = createScratch(ctx, server.ConnConfig); err != nil {
		return err
	}
	if d.pool, err = connect(ctx, server, d.scratch.name, producers); err != nil {
		return err
	}
	if err := migrations.Up(ctx, d.pool); err != nil {
		return err
	}
	if _, err := d.pool.Exec(ctx, shopSchema+";"+bookingSchema); err != nil {
		return err
	}
	d.story.say("Scratch database %s holds everything, and goes at the end.", d.scratch.name)
	return d.story.err
}

// Run plays the story once, and audits the ledger. An audit that fails is not an error. One worker
// goes on working until Close.
func (d *Demo) Run(ctx context.Context) (Audit, error) {
	for _, act := range []func(context.Context) error{d.takeOrders, d.payAndKill, d.findDead, d.fixAndReplay, d.bookAndUndo} {
		if err := errors.Join(act(ctx), d.story.err); err != nil {
			return Audit{}, interrupted(ctx, err)
		}
	}
	audit, err := d.audit(ctx)
	return audit, interrupted(ctx, errors.Join(err, d.story.err))
}

// Close ends the workers and removes the scratch database, or the whole private server.
func (d *Demo) Close() error {
	d.story.clearBar()
	for _, worker := range d.workers {
		worker.kill()
	}
	if d.pool != nil {
		d.pool.Close()
	}
	switch {
	case d.private != nil:
		return d.private.Stop()
	case d.scratch != nil:
		return d.scratch.drop()
	}
	return nil
}

// interrupted returns ctx's error in place of any that followed from Ctrl-C.
func interrupted(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}
