package main

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
)

func TestEveryFieldOfEnqueueManyHasAFlag(t *testing.T) {
	t.Parallel()
	fields := []string{"queue", "payload"}
	for _, o := range jobOptions {
		fields = append(fields, o.field)
		switch o.option.(type) {
		case func(string) jobs.Option, func(int) jobs.Option, func(any) jobs.Option,
			func(time.Duration) jobs.Option, func(time.Time) jobs.Option, func(...int64) jobs.Option, func() jobs.Option:
		default:
			t.Errorf("--%s would be ignored: givenOptions.read has no case for a %T", o.flag(), o.option)
		}
	}
	pool := testdb.New(t)
	_, err := pool.Exec(t.Context(), `SELECT stint.enqueue_many('[{"queue": "q", "unheard_of": 1}]')`)
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		t.Fatalf("an unknown field gave %v", err)
	}
	rare, _, _ := strings.Cut(strings.TrimPrefix(refusal.Hint, "The options are"), ".")
	known := append(regexp.MustCompile(`\w+`).FindAllString(rare, -1), testdb.Value[[]string](t, pool,
		`SELECT array_replace(proargnames, 'options', 'delay') FROM pg_proc WHERE oid = 'stint.enqueue'::regproc`)...)
	if !slices.Equal(slices.Sorted(slices.Values(known)), slices.Sorted(slices.Values(fields))) {
		t.Errorf("SQL takes %v, and the command has %v", known, fields)
	}
}
