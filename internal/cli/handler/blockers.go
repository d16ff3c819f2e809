package handler

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

// maxEnvelope bounds a payload with its blockers.
const maxEnvelope = 16 << 20

// Blockers has a URL or a program given {"payload": ..., "blockers": [...]} in place of the payload.
type Blockers struct {
	// DB must be set before the first job.
	DB jobs.DB
}

// around returns fn as it is if b is nil.
func (b *Blockers) around(fn call) call {
	if b == nil {
		return fn
	}
	return func(ctx context.Context, j *job, lease string) error {
		all, size := []jobs.Blocker{}, len(j.Payload)
		for blocker, err := range jobs.Blockers(ctx, b.DB, j.ID) {
			if err != nil {
				return worker.NotSent(err)
			}
			if all, size = append(all, blocker), size+len(blocker.Result)+len(blocker.LastError); size > maxEnvelope {
				return worker.Permanent(worker.NotSent(errors.New(
					"the blockers' results are over 16 MiB; turn with_blockers off, and read the view stint.blockers by the job's id")))
			}
		}
		envelope, err := json.Marshal(map[string]any{"payload": j.Payload, "blockers": all})
		if err != nil {
			return worker.Permanent(worker.NotSent(err))
		}
		wrapped := *j
		wrapped.Payload = envelope
		return fn(ctx, &wrapped, lease)
	}
}
