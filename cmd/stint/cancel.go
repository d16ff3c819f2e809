package main

import (
	"github.com/jackc/pgx/v5"
	"github.com/spf13/cobra"

	"github.com/stintq/stint/jobs"
)

func init() { register(cancelCommand) }

func cancelCommand() *cobra.Command {
	b := &bulkCommand{action: jobs.BulkCancel, past: "cancelled"}
	b.byID = func(cmd *cobra.Command, ids []int64) error {
		answers, err := answerEach(cmd, ids, func(tx pgx.Tx, id int64) (jobs.Cancellation, error) {
			return jobs.Cancel(cmd.Context(), tx, id, jobs.Note(b.note))
		})
		if err != nil {
			return err
		}
		return reportAnswers(cmd, answers, b, map[string]string{
			"cancelled": "cancelled job %d\n",
			"requested": "asked job %d to stop: it is running and may yet finish, or is a flow that is being undone\n",
			"too_late":  "job %d has already ended\n",
		}, `"stint show ID" tells how a job ended, and "stint discard ID" gives up on a dead letter`)
	}
	return b.attach(&cobra.Command{
		Use:   "cancel [ID...]",
		Short: "Cancel jobs that have not ended",
		Long: `Cancel jobs. One that has not started never runs. A running job is told to stop within a second, and a
transactional one rolls back, but it may finish first. A flow's steps are undone.

The answer for each id is cancelled, requested, too_late or not_found. The last two make the exit code 1.`,
		Example: `  stint cancel 812 813 --note "the order was withdrawn"
  stint cancel --queue reminders --payload '{"customer_id": 42}'`,
	})
}
