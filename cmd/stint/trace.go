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
the jobs that its handler enqueued share. Times are in UTC.`,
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
	t := newTable(cmd.OutOrStdout(), "TIME", "AFTER", "JOB", "QUEUE", "EVENT", "ATTEMPT", "BY", "DETAIL")
	for _, e := range timeline.Events {
		attempt := ""
		if e.Attempt > 0 {
			attempt = fmt.Sprint(e.Attempt)
		}
		after := inspect.Seconds(e.At.Sub(timeline.Events[0].At).Seconds())
		t.row(e.At.UTC().Format("2006-01-02 15:04:05.000"), "+"+after.String(), e.JobID, e.Queue, e.Kind, attempt, e.By, eventDetail(e))
	}
	if err := t.flush(); err != nil {
		return err
	}
	if timeline.Truncated {
		cmd.PrintErrf("this shows only %d of the jobs with the correlation id %s\n", timeline.Jobs, escapeControls(timeline.CorrelationID))
	}
	return nil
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
