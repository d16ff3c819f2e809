package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/spf13/cobra"

	"github.com/stintq/stint/internal/wording"
	"github.com/stintq/stint/jobs"
)

func init() { register(jobsCommand) }

func jobsCommand() *cobra.Command {
	var asJSON bool
	var limit uint
	cmd := &cobra.Command{
		Use:   "jobs",
		Short: "List jobs in any state, newest first",
		Long: `List the jobs that match all of the flags, newest first. The same flags select the jobs for
"stint cancel", "reschedule", "rerun" and "erase". --json prints each whole job on a line of its own.`,
		Example: `  stint jobs --queue reminders --state scheduled
  stint jobs --payload '{"customer_id": 42}' --limit 0 --json`,
		Args: cobra.NoArgs,
	}
	readFilter := filterFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		filter, _, err := readFilter()
		if err != nil {
			return err
		}
		return withDatabase(func(cmd *cobra.Command, _ []string, pool *pgxpool.Pool) error {
			return listJobs(cmd, pool, filter, limit, asJSON)
		})(cmd, args)
	}
	cmd.Flags().UintVar(&limit, "limit", 50, "list at most this `number`, or with 0 all")
	jsonFlag(cmd, &asJSON)
	return cmd
}

func listJobs(cmd *cobra.Command, db jobs.DB, filter jobs.Filter, limit uint, asJSON bool) error {
	t, now, listed := (*table)(nil), time.Now(), uint(0)
	for job, err := range jobs.List(cmd.Context(), db, filter) {
		if errors.Is(err, jobs.ErrInvalid) {
			return usageError{err}
		} else if err != nil {
			return err
		}
		if listed++; limit > 0 && listed > limit {
			defer cmd.PrintErrf("these are the newest %d; \"--limit 0\" lists all\n", limit)
			break
		}
		if asJSON {
			line, err := jsonLine(job)
			if err == nil {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), line)
			}
			if err != nil {
				return err
			}
			continue
		}
		if t == nil {
			t = newTable(cmd.OutOrStdout(), "ID", "QUEUE", "STATE", "TENANT", "ENQUEUED", "DUE", "PAYLOAD")
		}
		t.row(job.ID, job.Queue, job.State, job.Tenant, wording.Ago(job.CreatedAt, now), wording.Ago(job.RunAt, now), clip(string(job.Payload), 60))
		// The table holds its rows until it is flushed.
		if listed%1000 == 0 {
			if err := t.flush(); err != nil {
				return err
			}
		}
	}
	if listed == 0 {
		cmd.PrintErrln("no job matches")
	}
	if t == nil {
		return nil
	}
	return t.flush()
}
