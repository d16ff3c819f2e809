package main

import (
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/spf13/cobra"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/store"
	"github.com/stintq/stint/jobs"
)

func init() { register(rescheduleCommand) }

func rescheduleCommand() *cobra.Command {
	var move reschedule
	b := &bulkCommand{action: jobs.BulkReschedule, past: "rescheduled"}
	b.options = func(cmd *cobra.Command, pool *pgxpool.Pool) (options []jobs.ActionOption, _ error) {
		at, priority, err := move.read(cmd, pool)
		if at != nil {
			options = append(options, jobs.NewRunAt(*at))
		}
		if priority != nil {
			options = append(options, jobs.NewPriority(*priority))
		}
		return options, err
	}
	b.byID = func(cmd *cobra.Command, ids []int64) error {
		answers, err := answerEach(cmd, ids, func(tx pgx.Tx, id int64) (answer string, _ error) {
			at, priority, err := move.read(cmd, tx)
			if err == nil {
				// Package jobs has no way to leave the time as it is.
				err = store.QueryRow(cmd.Context(), tx, `SELECT stint.reschedule($1::bigint, $2::timestamptz, $3::integer, nullif($4::text, ''))`,
					id, at, priority, b.note).Scan(&answer)
			}
			return answer, err
		})
		if errors.Is(err, jobs.ErrInvalid) {
			return usageError{err}
		} else if err != nil {
			return err
		}
		return reportAnswers(cmd, answers, b, map[string]string{
			"rescheduled": "rescheduled job %d\n", "running": "job %d is running\n", "too_late": "it is too late to move job %d\n",
		}, `"stint show ID" tells a job's state`)
	}
	cmd := b.attach(&cobra.Command{
		Use:   "reschedule [ID...]",
		Short: "Give jobs a new time or priority",
		Long: `Give jobs that no worker holds a new time, a new priority or both. That also ends a backoff.

The answer for each id is rescheduled, running, too_late or not_found. All but the first make the exit code 1.`,
		Example: `  stint reschedule 812 --now
  stint reschedule --queue reminders --tenant acme --delay 3d`,
	})
	cmd.Flags().Bool("now", false, "make them due at once")
	durationFlag(cmd, &move.delay, "delay", "make them due this long from now, such as 90s or 7d")
	cmd.Flags().String("run-at", "", "make them due at this `time`, such as 2030-01-31T09:00:00Z")
	cmd.Flags().IntVar(&move.priority, "priority", 0, "a `number` from -100 to 100; lower runs first")
	cmd.MarkFlagsMutuallyExclusive("now", "delay", "run-at")
	cmd.MarkFlagsOneRequired("now", "delay", "run-at", "priority")
	return cmd
}

type reschedule struct {
	delay    time.Duration
	priority int
}

// read goes by the database's clock. What is not to change is nil.
func (r *reschedule) read(cmd *cobra.Command, conn db.DBTX) (at *time.Time, priority *int, err error) {
	flags := cmd.Flags()
	if flags.Changed("priority") {
		priority = &r.priority
	}
	var when time.Time
	switch {
	case flags.Changed("run-at"):
		when, err = readTimeFlag(cmd, conn, "run-at")
	case flags.Changed("delay") || cmd.Flag("now").Value.String() == "true":
		err = conn.QueryRow(cmd.Context(), "SELECT clock_timestamp()").Scan(&when)
	default:
		return nil, priority, nil
	}
	return new(when.Add(r.delay)), priority, err
}
