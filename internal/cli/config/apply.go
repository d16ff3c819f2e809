package config

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/internal/cli/handler"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/schedule"
)

// CheckStatements has the database parse each sql handler's statement. Those it refuses are [Problems].
func (f *File) CheckStatements(ctx context.Context, pool *pgxpool.Pool) error {
	var problems Problems
	for _, q := range f.Queues {
		sql, ok := q.Kind.(*handler.SQL)
		if !ok {
			continue
		}
		if err := sql.Check(ctx, pool); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			problems = append(problems, &Problem{File: f.Path, Line: q.Line, Key: "queues." + q.Name + ".sql", Message: err.Error()})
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
