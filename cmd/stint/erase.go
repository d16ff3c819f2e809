package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/stintq/stint/jobs"
)

func init() { register(eraseCommand) }

func eraseCommand() *cobra.Command {
	b := &bulkCommand{action: jobs.BulkErase, past: "erased"}
	b.byID = func(cmd *cobra.Command, ids []int64) error {
		if err := erase(cmd, ids[0], b.note, b.yes); err != nil {
			return err
		}
		return printOutcome(cmd, b.asJSON, fmt.Sprint("erased job ", ids[0]), map[string]any{"id": ids[0], "erased": true})
	}
	return b.attach(&cobra.Command{
		Use:   "erase [ID]",
		Short: "Scrub the data of a job, of many, or of a tenant",
		Long: `Scrub a finished or dead job's payload, errors, metadata, checkpoint, logs and result from every
table, the audit log included. It cannot be undone, so it asks.

A dead letter is discarded. The job's idempotency key is kept, and still deduplicates.

A filter takes live jobs too, and cancels them first. With --tenant, and at most --queue beside it,
nothing is left of that tenant: its jobs, keys, settings and audit entries are deleted.`,
		Example: `  stint erase 812 --note "erasure request 77"
  stint erase --tenant acme --note "erasure request 78"`,
		Args: cobra.MaximumNArgs(1),
	})
}

func erase(cmd *cobra.Command, id int64, note string, yes bool) error {
	pool, err := connect(cmd)
	if err != nil {
		return err
	}
	defer pool.Close()

	var question string
	switch job, err := jobs.Get(cmd.Context(), pool, id); {
	case errors.Is(err, jobs.ErrNotFound):
		question = fmt.Sprintf("Job %d is gone. Erase any copy of its data?", id)
	case err != nil:
		return err
	case job.FinishedAt.IsZero():
		return notEnded(job)
	case job.State == jobs.StateDead:
		question = fmt.Sprintf("Discard and erase dead letter %d of queue %q (%s)?", id, job.Queue, job.Reason)
	default:
		question = fmt.Sprintf("Erase %s job %d of queue %q?", job.State, id, job.Queue)
	}
	if err := confirm(cmd, yes, question); err != nil {
		return err
	}
	err = jobs.Erase(cmd.Context(), pool, id, jobs.Note(note))
	if state, ok := errors.AsType[*jobs.StateError](err); ok {
		return notEnded(state.Job)
	}
	return err
}

func notEnded(job *jobs.Info) error {
	return withHint(fmt.Errorf("job %d has not ended: %s", job.ID, describeState(job, time.Now())),
		`wait for it, or "stint cancel %d" first`, job.ID)
}
