package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/spf13/cobra"

	"github.com/stintq/stint/internal/wording"
	"github.com/stintq/stint/jobs"
)

// An idAnswer is what came of an action on one job.
type idAnswer struct {
	ID     int64  `json:"id"`
	Answer string `json:"answer"`
}

// answerEach uses one transaction, so that an error leaves nothing half done and unreported.
func answerEach[Answer ~string](cmd *cobra.Command, ids []int64, act func(pgx.Tx, int64) (Answer, error)) ([]idAnswer, error) {
	pool, err := connect(cmd)
	if err != nil {
		return nil, err
	}
	defer pool.Close()
	var answers []idAnswer
	err = pgx.BeginTxFunc(cmd.Context(), pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		for _, id := range ids {
			answer, err := act(tx, id)
			if errors.Is(err, jobs.ErrNotFound) {
				answer = "not_found"
			} else if err != nil {
				return err
			}
			answers = append(answers, idAnswer{id, string(answer)})
		}
		return nil
	})
	return answers, err
}

// reportAnswers fails, with the hint, if any job was left as it was.
func reportAnswers(cmd *cobra.Command, answers []idAnswer, b *bulkCommand, sentences map[string]string, hint string) (err error) {
	sentences["not_found"] = "there is no job %d\n"
	var text []byte
	missed := 0
	for _, a := range answers {
		if text = fmt.Appendf(text, sentences[a.Answer], a.ID); slices.Contains([]string{"running", "too_late", "not_found"}, a.Answer) {
			missed++
		}
	}
	if b.asJSON {
		err = printJSON(cmd, answers)
	} else {
		_, err = cmd.OutOrStdout().Write(text)
	}
	if err != nil || missed == 0 {
		return err
	}
	return withHint(fmt.Errorf("%s could not be %s", wording.Plural(missed, "job"), b.past), "%s", hint)
}
