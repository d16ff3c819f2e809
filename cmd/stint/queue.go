package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/spf13/cobra"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/catalog"
	"github.com/stintq/stint/internal/store"
	"github.com/stintq/stint/jobs"
)

func init() { register(queueCommand) }

func queueCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "queue",
		Short: "List, configure, pause and move queues",
		Example: `  stint queue list
  stint queue set charges --max-running 5 --rate 20
  stint queue pause charges`,
	}
	cmd.AddCommand(queueListCommand(), queueSetCommand(), queueMoveCommand(),
		queuePauseCommand("pause", "Keep a queue's jobs from starting; running ones finish, and enqueues go on", true),
		queuePauseCommand("resume", "Let a paused queue's jobs start again", false))
	return cmd
}

func queueListCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List queues with their settings",
		Long:    `List queues with the settings that are not the default. --json gives them all, with durations in seconds.`,
		Example: "  stint queue list",
		Args:    cobra.NoArgs,
		RunE: withDatabase(func(cmd *cobra.Command, _ []string, pool *pgxpool.Pool) error {
			queues, err := knownQueues(cmd.Context(), pool)
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(cmd, queues)
			}
			if len(queues) == 0 {
				cmd.PrintErrln("there are no queues yet: one appears with its first job, worker or setting")
				return nil
			}
			t := newTable(cmd.OutOrStdout(), "QUEUE", "GUARANTEE", "SETTINGS")
			for _, q := range queues {
				t.row(q.Name, q.Guarantee, settingsText(catalog.QueueSettings, q))
			}
			return t.flush()
		}),
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}

// knownQueues includes those that only have jobs, as a misspelled one does.
func knownQueues(ctx context.Context, pool *pgxpool.Pool) ([]jobs.Settings, error) {
	queues, err := jobs.ListSettings(ctx, pool)
	if err != nil {
		return nil, err
	}
	names, err := db.New(pool).UnconfiguredQueues(ctx)
	if err != nil {
		return nil, store.Err(err)
	}
	for _, name := range names {
		settings, err := jobs.GetSettings(ctx, pool, name)
		if err != nil {
			return nil, err
		}
		queues = append(queues, settings)
	}
	slices.SortFunc(queues, func(a, b jobs.Settings) int { return strings.Compare(a.Name, b.Name) })
	return queues, nil
}

// warnIfNew catches a misspelled name, which would otherwise create a queue unnoticed.
func warnIfNew(cmd *cobra.Command, pool *pgxpool.Pool, name string) {
	// A worker's role may configure a queue, but cannot look for jobs.
	queues, err := knownQueues(cmd.Context(), pool)
	if err == nil && !slices.ContainsFunc(queues, func(q jobs.Settings) bool { return q.Name == name }) {
		cmd.PrintErrf("warning: queue %q has no jobs, worker or settings so far; \"stint queue list\" shows those that do\n", name)
	}
}

func queuePauseCommand(verb, short string, paused bool) *cobra.Command {
	changes := jobs.Changes{Paused: &paused}
	var note string
	var asJSON bool
	cmd := &cobra.Command{
		Use:     verb + " QUEUE",
		Short:   short,
		Example: "  stint queue " + verb + ` charges --note "the provider's outage"`,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return configureQueue(cmd, args[0], changes, note, asJSON, func(jobs.Settings) string {
				return fmt.Sprintf("%sd queue %q", verb, args[0])
			})
		},
	}
	noteFlag(cmd, &note)
	jsonFlag(cmd, &asJSON)
	return cmd
}
