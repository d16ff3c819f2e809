package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/spf13/cobra"

	"github.com/stintq/stint/inspect"
	"github.com/stintq/stint/jobs"
)

func init() { register(traceCommand) }

func traceCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "trace ID|CORRELATION_ID",
		Short: "Show the timeline of a job and of the jobs related to it",
		Long: `Show what happened to every job of a correlation id, from enqueue to result: each attempt, and
each replay with who asked for it. Given a job's id, it traces that job's correlation id, which
the jobs that its handler enqueued share, and the jobs that it waits for. Where a queue has many of
them, they are summed up by state. Times are in UTC.`,
		Example: `  stint trace 812
  stint trace order-42 --json`,
		Args: cobra.ExactArgs(1),
		RunE: withDatabase(func(cmd *cobra.Command, args []string, pool *pgxpool.Pool) error {
			timeline, err := inspect.Trace(cmd.Context(), pool, args[0])
			switch {
			case errors.Is(err, jobs.ErrInvalid):
				return usageError{err}
			case err != nil:
				return err
			case asJSON:
				return printJSON(cmd, timeline)
			}
			return printTimeline(cmd, timeline)
		}),
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}

func printTimeline(cmd *cobra.Command, timeline *inspect.Timeline) error {
	if err := printGroups(cmd, timeline); err != nil {
		return err
	}
	t := newTable(cmd.OutOrStdout())
	for i, e := range timeline.Events {
		if i == 0 {
			t.row("TIME", "AFTER", "JOB", "QUEUE", "EVENT", "ATTEMPT", "BY", "DETAIL")
		}
		attempt := ""
		if e.Attempt > 0 {
			attempt = fmt.Sprint(e.Attempt)
		}
		after := inspect.Seconds(e.At.Sub(timeline.Events[0].At).Seconds())
		t.row(e.At.UTC().Format(traceTime), "+"+after.String(), e.JobID, e.Queue, e.Kind, attempt, e.By, eventDetail(e))
	}
	if err := t.flush(); err != nil {
		return err
	}
	if timeline.Truncated {
		cmd.PrintErrf("this shows only %d of the jobs with the correlation id %s\n", timeline.Jobs, escapeControls(timeline.CorrelationID))
	}
	return nil
}

const traceTime = "2006-01-02 15:04:05.000"

func printGroups(cmd *cobra.Command, timeline *inspect.Timeline) error {
	if len(timeline.Groups) == 0 {
		return nil
	}
	t := newTable(cmd.OutOrStdout(), "JOBS", "QUEUE", "STATE", "FIRST ENQUEUED", "LAST ENDED")
	for _, g := range timeline.Groups {
		ended := ""
		if !g.LastEndedAt.IsZero() {
			ended = g.LastEndedAt.UTC().Format(traceTime)
		}
		t.row(g.Jobs, g.Queue, g.State, g.FirstEnqueuedAt.UTC().Format(traceTime), ended)
	}
	if len(timeline.Events) > 0 {
		t.row()
	}
	return t.flush()
}

func eventDetail(e inspect.Event) string {
	var parts []string
	if e.Took > 0 {
		parts = append(parts, "took "+e.Took.String())
	}
	if e.PossibleDuplicate {
		parts = append(parts, "possible duplicate")
	}
	parts = append(parts, e.FailureKind, string(e.Reason), clip(e.Error, 120), e.Note, clip(e.Result, 120))
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
}
