package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/stintq/stint/internal/catalog"
	"github.com/stintq/stint/internal/cli/duration"
	"github.com/stintq/stint/jobs"
)

var deadFilterNames = []string{"queue", "reason", "error", "cause", "correlation-id", "since", "until"}

// deadFilterFlags gives cmd the flags that select dead letters, but for --limit.
func deadFilterFlags(cmd *cobra.Command, filter *jobs.DeadFilter) {
	flags := cmd.Flags()
	flags.StringVar(&filter.Queue, "queue", "", "only those of the queue with this `name`")
	flags.StringVar((*string)(&filter.Reason), "reason", "", "only those with this `reason`: "+english.WordSeries(catalog.ReasonNames(), "or"))
	flags.StringVar(&filter.Error, "error", "", "only those whose last error contains this `text`, in any case")
	flags.StringVar(&filter.Cause, "cause", "", "only those with this `cause`, exactly as \"stint dead --summary\" prints it")
	flags.StringVar(&filter.CorrelationID, "correlation-id", "", "only those with this correlation `id`")
	flags.Var(&boundValue{at: &filter.Since}, "since", "only those that died then or later: 2h, 2026-03-14 or 2026-03-14T09:30:00Z")
	flags.Var(&boundValue{at: &filter.Until, upper: true}, "until", "only those that died then or earlier; a date takes in its whole day")
}

// checkDeadFilter returns a usage error for a filter that is wrong, and whether any was given.
func checkDeadFilter(cmd *cobra.Command, filter jobs.DeadFilter) (given bool, err error) {
	if given, err = checkNotEmpty(cmd, deadFilterNames); err != nil {
		return given, err
	}
	if err := filter.Validate(); err != nil {
		return given, usageError{err}
	}
	return given, nil
}

// boundValue is one end of a span of time.
type boundValue struct {
	at    *time.Time
	upper bool
	typed string
}

func (*boundValue) Type() string { return "time" }

func (v *boundValue) String() string { return timestamp(*v.at) }

func (v *boundValue) Set(text string) (err error) {
	v.typed = text
	*v.at, err = parseBound(text, v.upper, time.Now())
	return err
}

// parseBound reads a time, a date or a duration before now. With no zone it is in that of now.
func parseBound(text string, upper bool, now time.Time) (time.Time, error) {
	if d, err := duration.Parse(text); err == nil {
		return now.Add(-d), nil
	}
	if date, err := time.ParseInLocation(time.DateOnly, text, now.Location()); err == nil {
		if upper {
			date = date.AddDate(0, 0, 1).Add(-time.Microsecond)
		}
		return date, nil
	}
	for _, separator := range []string{"T", " "} {
		for _, clock := range []string{"15:04:05Z07:00", "15:04:05Z07", "15:04Z07:00", "15:04:05", "15:04"} {
			if t, err := time.ParseInLocation(time.DateOnly+separator+clock, text, now.Location()); err == nil {
				return t, nil
			}
		}
	}
	return time.Time{}, errors.New(`want how long ago, such as 90m or 2d, or a time such as 2026-03-14, "2026-03-14 09:30" or 2026-03-14T09:30:00Z`)
}

// timestamp is exact, and parseBound reads it back. It is empty for the zero time.
func timestamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}

// sayNoMatch tells the user that nothing was selected.
func sayNoMatch(cmd *cobra.Command, filtered bool) {
	message := "there are no dead letters"
	if filtered {
		message = fmt.Sprintf("no dead letter matches; %q shows what there is", "stint dead --summary")
	}
	cmd.PrintErrln(message)
}
