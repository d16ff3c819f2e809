package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/spf13/cobra"

	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/schedule"
)

func init() { register(scheduleCommand) }

func scheduleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "schedule",
		Short: "Set, list, pause and run recurring jobs",
		Long:  `Manage recurring jobs. Any running worker turns each tick of a schedule into one job.`,
		Example: `  stint schedule set nightly --cron "0 3 * * *" --zone Europe/Berlin --queue ledger
  stint schedule list`,
	}
	cmd.AddCommand(scheduleSetCommand(), scheduleListCommand(),
		scheduleAction("pause", "Stop a schedule's ticks until it is resumed, through restarts and deploys", pauseSchedule),
		scheduleAction("resume", "Let a paused schedule tick from now on", resumeSchedule),
		scheduleAction("run", "Enqueue a schedule's job now, beside its ticks", runSchedule),
		scheduleAction("delete", "Delete a schedule; the jobs that it has made stay", deleteSchedule))
	return cmd
}

// scheduleAction makes a command that acts on one schedule. act returns what to print, as a
// sentence and for --json.
func scheduleAction(verb, short string, act func(context.Context, jobs.DB, string, jobs.ActionOption) (string, any, error)) *cobra.Command {
	var note string
	var asJSON bool
	cmd := &cobra.Command{
		Use:     verb + " NAME",
		Short:   short,
		Example: "  stint schedule " + verb + " nightly",
		Args:    cobra.ExactArgs(1),
		RunE: withDatabase(func(cmd *cobra.Command, args []string, pool *pgxpool.Pool) error {
			sentence, value, err := act(cmd.Context(), pool, args[0], jobs.Note(note))
			if errors.Is(err, jobs.ErrNotFound) {
				return withHint(err, `"stint schedule list" shows those that exist`)
			} else if err != nil {
				return err
			}
			return printOutcome(cmd, asJSON, sentence, value)
		}),
	}
	noteFlag(cmd, &note)
	jsonFlag(cmd, &asJSON)
	return cmd
}

func pauseSchedule(ctx context.Context, db jobs.DB, name string, note jobs.ActionOption) (string, any, error) {
	if err := schedule.Pause(ctx, db, name, note); err != nil {
		return "", nil, err
	}
	info, err := schedule.Get(ctx, db, name)
	return fmt.Sprintf("paused schedule %q", name), info, err
}

func resumeSchedule(ctx context.Context, db jobs.DB, name string, note jobs.ActionOption) (string, any, error) {
	if err := schedule.Resume(ctx, db, name, note); err != nil {
		return "", nil, err
	}
	info, err := schedule.Get(ctx, db, name)
	return fmt.Sprintf("resumed schedule %q; next: %s", name, nextTicks(info, 3)), info, err
}

func runSchedule(ctx context.Context, db jobs.DB, name string, note jobs.ActionOption) (string, any, error) {
	id, err := schedule.Run(ctx, db, name, note)
	return fmt.Sprintf("enqueued job %d for schedule %q", id, name), map[string]any{"name": name, "job_id": id}, err
}

// deleteSchedule gives --json all that the schedule was, from which it can be set again.
func deleteSchedule(ctx context.Context, db jobs.DB, name string, note jobs.ActionOption) (string, any, error) {
	info, err := schedule.Get(ctx, db, name)
	if err != nil {
		return "", nil, err
	}
	return fmt.Sprintf("deleted schedule %q", name), info, schedule.Delete(ctx, db, name, note)
}
