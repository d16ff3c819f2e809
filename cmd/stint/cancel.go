package main

import (
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/spf13/cobra"

	"github.com/stintq/stint/internal/wording"
	"github.com/stintq/stint/jobs"
)

func init() { register(cancelCommand) }

func cancelCommand() *cobra.Command {
	var note string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "cancel ID...",
		Short: "Cancel waiting or running jobs",
		Long: `Cancel jobs. A waiting job never runs. A running job is told to stop within a second, and a
transactional one rolls back, but it may finish first.

The answer for each is cancelled, requested, too_late or not_found. The last two make the exit code 1.`,
		Example: `  stint cancel 812 813 --note "the order was withdrawn"`,
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ids, err := parseIDs(args)
			if err != nil {
				return err
			}
			answers, err := cancelJobs(cmd, ids, note)
			if err != nil {
				return err
			}
			return reportCancelled(cmd, answers, asJSON)
		},
	}
	noteFlag(cmd, &note)
	jsonFlag(cmd, &asJSON)
	return cmd
}

type cancelAnswer struct {
	ID     int64  `json:"id"`
	Answer string `json:"answer"`
}

// cancelJobs uses one transaction, so that an error leaves nothing half done and unreported.
func cancelJobs(cmd *cobra.Command, ids []int64, note string) ([]cancelAnswer, error) {
	pool, err := connect(cmd)
	if err != nil {
		return nil, err
	}
	defer pool.Close()
	var answers []cancelAnswer
	err = pgx.BeginTxFunc(cmd.Context(), pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		for _, id := range ids {
			answer, err := jobs.Cancel(cmd.Context(), tx, id, jobs.Note(note))
			if errors.Is(err, jobs.ErrNotFound) {
				answer = "not_found"
			} else if err != nil {
				return err
			}
			answers = append(answers, cancelAnswer{id, string(answer)})
		}
		return nil
	})
	return answers, err
}

func reportCancelled(cmd *cobra.Command, answers []cancelAnswer, asJSON bool) error {
	sentences := map[string]string{
		"cancelled": "cancelled job %d\n",
		"requested": "asked job %d to stop: it is running, and may yet finish\n",
		"too_late":  "job %d has already ended\n",
		"not_found": "there is no job %d\n",
	}
	var text []byte
	missed := 0
	for _, a := range answers {
		text = fmt.Appendf(text, sentences[a.Answer], a.ID)
		if a.Answer == "too_late" || a.Answer == "not_found" {
			missed++
		}
	}
	var err error
	if asJSON {
		err = printJSON(cmd, answers)
	} else {
		_, err = cmd.OutOrStdout().Write(text)
	}
	if err != nil || missed == 0 {
		return err
	}
	return withHint(fmt.Errorf("%s could not be cancelled", wording.Plural(missed, "job")),
		`"stint show ID" tells how a job ended, and "stint discard ID" gives up on a dead letter`)
}
