package config

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/schedule"
)

// CheckStatements has the database parse each handler's statement. Those it refuses are [Problems].
// It also gives the pool to the handlers that look things up, so it precedes the first job.
func (f *File) CheckStatements(ctx context.Context, pool *pgxpool.Pool) error {
	if f.blockers != nil {
		f.blockers.DB = pool
	}
	var problems Problems
	for _, q := range f.Queues {
		sql, ok := q.Kind.(interface {
			Check(context.Context, *pgxpool.Pool) error
		})
		if !ok {
			continue
		}
		if err := sql.Check(ctx, pool); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			problems = append(problems, &Problem{File: f.Path, Line: q.Line, Key: "queues." + q.Name + "." + q.kindKey, Message: err.Error()})
		}
	}
	if len(problems) > 0 {
		return problems
	}
	return nil
}

// Apply writes the file's settings, subscriptions and schedules. stop is that of
// [schedule.Declare]. Each is its own transaction, so that processes which start together cannot deadlock.
func (f *File) Apply(ctx context.Context, pool *pgxpool.Pool) (stop func(), err error) {
	note := jobs.Note("from " + cmp.Or(f.Name, filepath.Base(f.Path)))
	if f.Settings != nil {
		if err := jobs.ConfigureGlobal(ctx, pool, *f.Settings, note); err != nil {
			return nil, f.Secrets.HideIn(err)
		}
	}
	for _, q := range f.Queues {
		for _, t := range q.Tenants {
			if err := jobs.ConfigureTenant(ctx, pool, q.Name, t.Name, t.Settings, note); err != nil {
				return nil, f.Secrets.HideIn(err)
			}
		}
		if q.Settings == nil {
			continue
		}
		if err := jobs.Configure(ctx, pool, q.Name, *q.Settings, note); err != nil {
			return nil, f.Secrets.HideIn(err)
		}
	}
	for _, s := range f.Subscriptions {
		if _, err := jobs.NewTopic[any](s.Topic).Subscribe(ctx, pool, jobs.NewQueue[any](s.Queue)); err != nil {
			return nil, f.Secrets.HideIn(err)
		}
	}
	if f.Name == "" {
		return func() {}, nil
	}
	// An empty list too, which ends the schedules that an earlier version had.
	stop, err = schedule.Declare(ctx, pool, f.Name, f.Schedules...)
	return stop, f.Secrets.HideIn(err)
}
