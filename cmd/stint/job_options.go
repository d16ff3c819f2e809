package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/spf13/cobra"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/jsonb"
	"github.com/stintq/stint/internal/store"
	"github.com/stintq/stint/jobs"
)

// A jobOption is a flag of "stint enqueue" and "stint publish", and a field of a --jobs file.
type jobOption struct {
	field string // of an object for stint.enqueue_many; the flag has hyphens for its underscores
	// option is the function of package jobs. The type of its argument is that of the flag.
	option any
	// Options of one group exclude each other. A file's job that has one takes none of them from the flags.
	group       string
	least, most int32 // for a number
	help        string
}

// keyGroup has the keys that fold jobs into one, which a flag therefore cannot give to a whole file.
const keyGroup = "key"

var jobOptions = []jobOption{
	{field: "idempotency_key", option: jobs.IdempotencyKey, group: keyGroup, help: "enqueue nothing if the queue has a job with this `key`"},
	{field: "debounce_key", option: jobs.DebounceKey, group: keyGroup, help: "replace the payload of an unclaimed job with this `key`"},
	{field: "unique_key", option: jobs.UniqueKey, group: keyGroup, help: "enqueue nothing while a job with this `key` is live"},
	{field: "keep_earliest", option: jobs.KeepEarliest, help: "with --debounce-key, never put the waiting job off"},
	{field: "ordering_key", option: jobs.OrderingKey, help: "run the queue's jobs with this `key` one at a time, in order"},
	{field: "tenant", option: jobs.Tenant, help: "the `name` of whom the job is for; tenants take turns"},
	{field: "correlation_id", option: jobs.CorrelationID, help: "an `id` that ties the job to others"},
	{field: "delay", option: jobs.Delay, group: "start", help: "wait this long before running, such as 90s or 7d"},
	{field: "run_at", option: jobs.RunAt, group: "start", help: "wait until this `time`, such as 2030-01-31T09:00:00Z"},
	{field: "expires_in", option: jobs.ExpiresIn, group: "expiry", help: "start no attempt once this long has passed, such as 15m"},
	{field: "expires_at", option: jobs.ExpiresAt, group: "expiry", help: "start no attempt after this `time`"},
	{field: "after", option: jobs.After, help: "wait until the jobs with these `ids` have succeeded: 41,42 or @FILE"},
	{field: "regardless", option: jobs.Regardless, help: "with --after, go on however those jobs end"},
	{field: "priority", option: jobs.Priority, least: -100, most: 100, help: "a `number` from -100 to 100; lower runs first"},
	{field: "max_attempts", option: jobs.MaxAttempts, least: 1, most: math.MaxInt32,
		help: "the `number` of failures that make a dead letter (default the handler's)"},
	{field: "metadata", option: jobs.Metadata, help: "a JSON `object` that travels beside the payload, or @FILE"},
}

func (o jobOption) flag() string { return strings.ReplaceAll(o.field, "_", "-") }

// jobOptionFlags gives cmd a flag for each of jobOptions.
func jobOptionFlags(cmd *cobra.Command) {
	groups := map[string][]string{}
	for _, o := range jobOptions {
		switch o.option.(type) {
		case func(time.Duration) jobs.Option:
			durationFlag(cmd, new(time.Duration), o.flag(), o.help)
		case func(int) jobs.Option:
			cmd.Flags().Int32(o.flag(), 0, o.help)
		case func() jobs.Option:
			cmd.Flags().Bool(o.flag(), false, o.help)
		case func(...int64) jobs.Option:
			cmd.Flags().StringArray(o.flag(), nil, o.help)
		default:
			cmd.Flags().String(o.flag(), "", o.help)
		}
		if o.group != "" {
			groups[o.group] = append(groups[o.group], o.flag())
		}
	}
	for _, flags := range groups {
		cmd.MarkFlagsMutuallyExclusive(flags...)
	}
}

// givenOptions is what the flags say of a job: as fields for stint.enqueue_many, and as options for package jobs.
type givenOptions struct {
	fields  map[string]any
	options []jobs.Option
}

func (g *givenOptions) add(field string, value any, option jobs.Option) {
	g.fields[field], g.options = value, append(g.options, option)
}

// readJobOptions checks the flags, so that no line of a file is blamed for one. It leaves times to
// [givenOptions.connect].
func readJobOptions(cmd *cobra.Command) (*givenOptions, error) {
	g := &givenOptions{fields: map[string]any{}}
	for _, o := range jobOptions {
		if cmd.Flags().Changed(o.flag()) {
			if err := g.read(cmd, o); err != nil {
				return nil, usageError{err}
			}
		}
	}
	return g, nil
}

func (g *givenOptions) read(cmd *cobra.Command, o jobOption) error {
	name, value := "--"+o.flag(), cmd.Flag(o.flag()).Value
	switch option := o.option.(type) {
	case func(string) jobs.Option:
		g.add(o.field, value.String(), option(value.String()))
		return store.CheckText(name, value.String(), store.MaxKey)
	case func(time.Duration) jobs.Option:
		d := time.Duration(*value.(*durationValue))
		g.add(o.field, store.Interval(d), option(d))
	case func(int) jobs.Option:
		n, err := cmd.Flags().GetInt32(o.flag())
		if n < o.least && o.most == math.MaxInt32 {
			return fmt.Errorf("%s must be at least %d", name, o.least)
		} else if n < o.least || n > o.most {
			return fmt.Errorf("%s must be from %d to %d", name, o.least, o.most)
		}
		g.add(o.field, n, option(int(n)))
		return err
	case func(...int64) jobs.Option:
		ids, err := readIDsFlag(cmd, o.flag())
		g.add(o.field, ids, option(ids...))
		return err
	case func() jobs.Option:
		on, err := cmd.Flags().GetBool(o.flag())
		if on {
			g.add(o.field, true, option())
		}
		return err
	case func(any) jobs.Option:
		object, err := readObjectArg(cmd, name, value.String())
		g.add(o.field, object, option(object))
		return err
	}
	return nil
}

func readObjectArg(cmd *cobra.Command, flag, arg string) (json.RawMessage, error) {
	value, err := readJSONArg(cmd, flag, arg)
	if err != nil {
		return nil, err
	}
	text, err := jsonb.Encode(value, jsonb.MaxMetadata)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	if text[0] != '{' {
		return nil, fmt.Errorf(`%s must be a JSON object, such as '{"source": "cli"}'`, flag)
	}
	return json.RawMessage(text), nil
}

// connect connects, and adds the flags that are times. The database parses them, as it does a file's times.
func (g *givenOptions) connect(cmd *cobra.Command) (*pgxpool.Pool, error) {
	pool, err := connect(cmd)
	if err != nil {
		return nil, err
	}
	for _, o := range jobOptions {
		if option, ok := o.option.(func(time.Time) jobs.Option); ok && cmd.Flags().Changed(o.flag()) {
			at, err := readTimeFlag(cmd, pool, o.flag())
			if err != nil {
				pool.Close()
				return nil, err
			}
			g.add(o.field, at, option(at))
		}
	}
	return pool, nil
}

func readTimeFlag(cmd *cobra.Command, conn db.DBTX, flag string) (time.Time, error) {
	at, err := db.New(conn).ReadTime(cmd.Context(), cmd.Flag(flag).Value.String())
	pgErr, _ := errors.AsType[*pgconn.PgError](err)
	malformed := errors.Is(err, pgx.ErrNoRows) || pgErr != nil && strings.HasPrefix(pgErr.Code, "22")
	if at = at.UTC(); malformed || err == nil && (at.Year() < 1 || at.Year() > 9999) {
		err = usageErrorf("--%s wants a time with its zone, such as 2030-01-31T09:00:00Z or 2030-01-31T09:00:00+01:00", flag)
	}
	return at, err
}

// fillIn gives a file's job the options that it leaves out.
func (g *givenOptions) fillIn(job map[string]any) {
	taken := map[string]bool{}
	for _, o := range jobOptions {
		if job[o.field] != nil {
			taken[cmp.Or(o.group, o.field)] = true
		}
	}
	for _, o := range jobOptions {
		if value, ok := g.fields[o.field]; ok && !taken[cmp.Or(o.group, o.field)] {
			job[o.field] = value
		}
	}
}
