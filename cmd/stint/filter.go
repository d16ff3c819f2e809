package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/stintq/stint/internal/catalog"
	"github.com/stintq/stint/jobs"
)

var filterNames = []string{"queue", "state", "tenant", "correlation-id", "since", "until", "payload", "metadata"}

// filterFlags gives cmd the flags that select jobs. Once they are parsed, read returns the filter, and whether any was given.
func filterFlags(cmd *cobra.Command) (read func() (filter jobs.Filter, given bool, err error)) {
	var filter jobs.Filter
	flags := cmd.Flags()
	flags.StringVar(&filter.Queue, "queue", "", "only those of the queue with this `name`")
	states := flags.StringSlice("state", nil, "only those in these `states`: "+english.WordSeries(catalog.StateNames(), "or"))
	flags.StringVar(&filter.Tenant, "tenant", "", "only those of the tenant with this `name`")
	flags.StringVar(&filter.CorrelationID, "correlation-id", "", "only those with this correlation `id`")
	flags.Var(&boundValue{at: &filter.Since}, "since", "only those enqueued then or later: 2h, 2026-03-14 or 2026-03-14T09:30:00Z")
	flags.Var(&boundValue{at: &filter.Until, upper: true}, "until", "only those enqueued then or earlier; a date takes in its whole day")
	flags.String("payload", "", "only those whose payload contains this `JSON`, such as {\"customer_id\": 42}")
	flags.String("metadata", "", "only those whose metadata contains this `JSON`")

	return func() (_ jobs.Filter, given bool, err error) {
		if given, err = checkNotEmpty(cmd, filterNames); err != nil {
			return filter, given, err
		}
		for _, state := range *states {
			if state = strings.TrimSpace(state); !slices.Contains(catalog.StateNames(), state) {
				return filter, given, usageErrorf("there is no state %q; the states are %s", clip(state, 64), strings.Join(catalog.StateNames(), ", "))
			}
			filter.States = append(filter.States, jobs.State(state))
		}
		for name, contains := range map[string]*any{"payload": &filter.Payload, "metadata": &filter.Metadata} {
			if flags.Changed(name) {
				if *contains, err = readJSONArg(cmd, "--"+name, cmd.Flag(name).Value.String()); err != nil {
					return filter, given, usageError{err}
				}
			}
		}
		return filter, given, nil
	}
}

// checkNotEmpty reports whether any of the flags is given. An unset shell variable must not widen a filter.
func checkNotEmpty(cmd *cobra.Command, names []string) (given bool, err error) {
	for _, name := range names {
		flag := cmd.Flag(name)
		if text := flag.Value.String(); flag.Changed && (text == "" || text == "[]") {
			return true, usageErrorf("--%s is empty", name)
		}
		given = given || flag.Changed
	}
	return given, nil
}

// asTyped spells the filter and further flags as they were given, so that "--since 2h" is the same request an hour later.
func asTyped(cmd *cobra.Command, filter jobs.Filter, further ...string) string {
	text := fmt.Sprintf("%s %s", filter.Payload, filter.Metadata) // They may have come from a file.
	for _, name := range slices.Concat(filterNames, further) {
		if flag := cmd.Flag(name); flag != nil && flag.Changed {
			value := flag.Value.String()
			if bound, ok := flag.Value.(*boundValue); ok {
				value = bound.typed
			}
			text += fmt.Sprintf(" --%s %q", name, value)
		}
	}
	return text
}
