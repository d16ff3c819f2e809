package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stintq/stint/internal/store"
	"github.com/stintq/stint/internal/wording"
	"github.com/stintq/stint/schedule"
)

func scheduleListCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List schedules with their last outcome and next ticks",
		Long: `List schedules with their last outcome and their next two ticks. --json gives every setting, and five ticks.

If any ticks got no job, a last column says how many, and when and why the latest did.`,
		Example: "  stint schedule list",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return listSchedules(cmd, asJSON) },
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}

func listSchedules(cmd *cobra.Command, asJSON bool) error {
	pool, err := connect(cmd)
	if err != nil {
		return err
	}
	defer pool.Close()
	all, err := schedule.List(cmd.Context(), pool)
	switch {
	case err != nil:
		return err
	case asJSON:
		return printJSON(cmd, all)
	case len(all) == 0:
		cmd.PrintErrln(`there are no schedules; "stint schedule set" makes one`)
		return nil
	}
	now, err := store.Queries(pool).ScheduleClock(cmd.Context())
	if err != nil {
		return err
	}
	headers := []any{"NAME", "CRON", "ZONE", "QUEUE", "LAST TICK", "LAST JOB", "NEXT"}
	if slices.ContainsFunc(all, func(info schedule.Info) bool { return info.SkippedTicks > 0 }) {
		headers = append(headers, "SKIPPED")
	}
	t := newTable(cmd.OutOrStdout(), headers...)
	for _, info := range all {
		lastTick, lastJob, next := wording.Ago(info.LastTick, now), "", nextTicks(info, 2)
		if info.LastSkipped.After(info.LastTick) {
			lastTick = wording.Ago(info.LastSkipped, now) + ", skipped"
		}
		if info.LastJobID != 0 {
			lastJob = strings.TrimSpace(fmt.Sprintf("%d %s", info.LastJobID, info.LastState))
		}
		if len(info.Next) > 0 && now.Sub(info.Next[0]) > 2*time.Second {
			next = "overdue by " + wording.Age(now.Sub(info.Next[0]))
		}
		cells := []any{info.Name, info.Cron, info.Zone, info.Queue, lastTick, lastJob, next, skippedTicks(info, now)}
		t.row(cells[:len(headers)]...)
	}
	return t.flush()
}

// skippedTicks says how many ticks got no job, and when and why the latest was skipped.
func skippedTicks(info schedule.Info, now time.Time) string {
	if info.SkippedTicks == 0 {
		return ""
	}
	gap := info.LastGap
	return fmt.Sprintf("%d, last %s (%s)", info.SkippedTicks, wording.Ago(cmp.Or(gap.Last, gap.First), now), gap.Cause)
}

// nextTicks formats up to n of a schedule's next ticks in its own zone, or why it has none.
func nextTicks(info schedule.Info, n int) string {
	switch {
	case info.Removed:
		return fmt.Sprintf("none, removed from %q", info.Source)
	case info.Paused:
		return "none, paused"
	}
	layout := "2006-01-02 15:04 MST"
	if strings.HasPrefix(strings.ToLower(info.Cron), "@every") {
		layout = "2006-01-02 15:04:05 MST"
	}
	var texts []string
	for _, tick := range info.Next[:min(n, len(info.Next))] {
		texts = append(texts, tick.Format(layout))
	}
	return strings.Join(texts, ", ")
}
