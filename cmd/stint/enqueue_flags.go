package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/spf13/cobra"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/jsonb"
	"github.com/stintq/stint/internal/store"
)

// jobFlags are a job's options. Each flag is named as its field of stint.enqueue_many is.
type jobFlags struct {
	runAt, metadata       string
	delay                 time.Duration
	priority, maxAttempts int32
}

var keyFlags = []struct{ name, usage string }{
	{"idempotency-key", "enqueue nothing if the queue has a job with this `key`"},
	{"debounce-key", "replace the payload of an unclaimed job with this `key`"},
	{"ordering-key", "run the queue's jobs with this `key` one at a time, in order"},
	{"tenant", "the `name` of whom the job is for; tenants take turns"},
	{"correlation-id", "an `id` that ties the job to others"},
}

func (f *jobFlags) define(cmd *cobra.Command) {
	flags := cmd.Flags()
	for _, key := range keyFlags {
		flags.String(key.name, "", key.usage)
	}
	durationFlag(cmd, &f.delay, "delay", "wait this long before running, such as 90s or 7d")
	flags.StringVar(&f.runAt, "run-at", "", "wait until this `time`, such as 2030-01-31T09:00:00Z")
	flags.Int32Var(&f.priority, "priority", 0, "a `number` from -100 to 100; lower runs first")
	flags.Int32Var(&f.maxAttempts, "max-attempts", 0, "the `number` of failures that make a dead letter (default the handler's)")
	flags.StringVar(&f.metadata, "metadata", "", "a JSON `object` that travels beside the payload, or @FILE")
	cmd.MarkFlagsMutuallyExclusive("delay", "run-at")
	cmd.MarkFlagsMutuallyExclusive("idempotency-key", "debounce-key")
}

// fields returns the flags that were given, but for --run-at. They are checked,
// so that no line of a file is blamed for one.
func (f *jobFlags) fields(cmd *cobra.Command) (map[string]any, error) {
	fields, given := map[string]any{}, cmd.Flags().Changed
	for _, key := range keyFlags {
		if value := cmd.Flag(key.name).Value.String(); given(key.name) {
			if err := store.CheckText("--"+key.name, value, store.MaxKey); err != nil {
				return nil, err
			}
			fields[strings.ReplaceAll(key.name, "-", "_")] = value
		}
	}
	if given("delay") {
		fields["delay"] = store.Interval(f.delay)
	}
	if given("priority") {
		if fields["priority"] = f.priority; f.priority < -100 || f.priority > 100 {
			return nil, errors.New("--priority must be from -100 to 100")
		}
	}
	if given("max-attempts") {
		if fields["max_attempts"] = f.maxAttempts; f.maxAttempts < 1 {
			return nil, errors.New("--max-attempts must be at least 1")
		}
	}
	if given("metadata") {
		value, err := readJSONArg(cmd, "--metadata", f.metadata)
		if err != nil {
			return nil, err
		}
		text, err := jsonb.Encode(value, jsonb.MaxMetadata)
		if err != nil {
			return nil, fmt.Errorf("--metadata: %w", err)
		}
		if fields["metadata"] = json.RawMessage(text); text[0] != '{' {
			return nil, errors.New(`--metadata must be a JSON object, such as '{"source": "cli"}'`)
		}
	}
	return fields, nil
}

// connect connects, and adds --run-at to fields. The database reads it, as it does a file's run_at.
func (f *jobFlags) connect(cmd *cobra.Command, fields map[string]any) (*pgxpool.Pool, error) {
	pool, err := connect(cmd)
	if err != nil || !cmd.Flags().Changed("run-at") {
		return pool, err
	}
	at, err := db.New(pool).ReadTime(cmd.Context(), f.runAt)
	pgErr, _ := errors.AsType[*pgconn.PgError](err)
	malformed := errors.Is(err, pgx.ErrNoRows) || pgErr != nil && strings.HasPrefix(pgErr.Code, "22")
	if malformed || err == nil && (at.UTC().Year() < 1 || at.UTC().Year() > 9999) {
		err = usageErrorf("--run-at wants a time with its zone, such as 2030-01-31T09:00:00Z or 2030-01-31T09:00:00+01:00")
	}
	if err != nil {
		pool.Close()
		return nil, err
	}
	fields["run_at"] = at.UTC()
	return pool, nil
}
