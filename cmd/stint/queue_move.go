package main

import (
	"cmp"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/spf13/cobra"

	"github.com/stintq/stint/internal/store"
	"github.com/stintq/stint/internal/wording"
	"github.com/stintq/stint/jobs"
)

func queueMoveCommand() *cobra.Command {
	var note string
	var force, yes, asJSON bool
	cmd := &cobra.Command{
		Use:   "move FROM TO",
		Short: "Move jobs out of a misspelled or renamed queue",
		Long: `Move a queue's live jobs to another, with their ids, keys and options, in one transaction.

Dead letters, finished jobs and their keys, and settings stay. So does a job that is running, one
whose idempotency or unique key TO already has, and the rest of such a job's ordered line. A job that
may have had its outside effect moves only with --force, since TO's handler may not expect a repeat.
If any live job stays, the exit code is 1.`,
		Example: "  stint queue move chrages charges",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			from, to := args[0], args[1]
			if err := cmp.Or(store.CheckQueue(from), store.CheckQueue(to)); err != nil {
				return usageError{err}
			}
			if from == to {
				return usageErrorf("a queue cannot be moved to itself")
			}
			result, err := moveQueue(cmd, from, to, actionOptions(note, force), yes)
			if err != nil {
				return err
			}
			return reportMove(cmd, from, to, result, asJSON)
		},
	}
	cmd.Flags().BoolVar(&force, "force", false, "also move jobs that may have had their outside effect")
	noteFlag(cmd, &note)
	yesFlag(cmd, &yes)
	jsonFlag(cmd, &asJSON)
	return cmd
}

func moveQueue(cmd *cobra.Command, from, to string, opts []jobs.ActionOption, yes bool) (result jobs.MoveResult, err error) {
	ctx := cmd.Context()
	pool, err := connect(cmd)
	if err != nil {
		return result, err
	}
	defer pool.Close()
	movable, err := store.Queries(pool).CountMovable(ctx, from)
	if err != nil {
		return result, err
	}
	if movable == 0 {
		warnIfNew(cmd, pool, from)
	} else {
		warnIfNew(cmd, pool, to)
		if err := confirm(cmd, yes, fmt.Sprintf("Move %s from queue %q to %q?", wording.Plural(movable, "job"), from, to)); err != nil {
			return result, err
		}
	}
	err = pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		result, err = jobs.MoveQueue(ctx, tx, from, to, opts...)
		return err
	})
	return result, err
}

func reportMove(cmd *cobra.Command, from, to string, result jobs.MoveResult, asJSON bool) error {
	text := fmt.Appendf(nil, "moved %s from queue %q to %q\n", wording.Plural(result.Moved, "job"), from, to)
	var stayed int64
	for _, left := range []struct {
		jobs int64
		why  string
	}{
		{result.Running, "running, or held by an open transaction"},
		{result.KeyTaken, `the other queue has the key; "stint cancel" drops a repeat`},
		{result.PossibleDuplicate, "the outside effect may have happened; --force overrides this"},
		{result.InLine, "the ordered line cannot move as a whole yet"},
	} {
		if stayed += left.jobs; left.jobs > 0 {
			text = fmt.Appendf(text, "left %s: %s\n", wording.Plural(left.jobs, "job"), left.why)
		}
	}
	var err error
	if asJSON {
		err = printJSON(cmd, result)
	} else {
		_, err = cmd.OutOrStdout().Write(text)
	}
	if err != nil || stayed == 0 {
		return err
	}
	return withHint(fmt.Errorf("queue %q still has %s", from, wording.Plural(stayed, "job")), "they are in stint.jobs; it is safe to run the move again")
}
