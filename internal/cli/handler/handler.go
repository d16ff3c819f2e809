// Package handler has the handlers that need no Go: a SQL statement, an HTTP endpoint and a program.
package handler

import (
	"context"
	"encoding/json"
	"time"

	"github.com/stintq/stint/internal/engine/execute"
	engine "github.com/stintq/stint/internal/engine/job"
	"github.com/stintq/stint/internal/secret"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

type job = worker.Job[json.RawMessage]

// maxExcerpt is how much of stderr goes into an error.
const maxExcerpt = 4 << 10

// excerptMargin is how much more is read, so that a secret across the cut is still recognized.
const excerptMargin = 60 << 10

// A Guarantee is that of a URL or a program. The zero Guarantee is at least once.
type Guarantee = engine.Guarantee

// A call makes one attempt. lease is empty unless the guarantee is transactional.
type call func(ctx context.Context, j *job, lease string) error

func outside(name string, g Guarantee, fn call, options []worker.Option) worker.Handler {
	queue, plain := jobs.NewQueue[json.RawMessage](name), func(ctx context.Context, j *job) error { return fn(ctx, j, "") }
	if g == engine.AtMostOnce {
		return worker.AtMostOnce(queue, plain, options...)
	}
	sealed := worker.AtLeastOnce(queue, plain, options...)
	h, err := execute.Sealed(sealed).Open()
	if err != nil || !g.Fenced() {
		return sealed
	}
	h.Guarantee, h.Call = g, func(ctx context.Context, t *execute.Task) error {
		return fn(ctx, t.Attempts[0].Job.(*job), t.Attempts[0].Lease)
	}
	return worker.Handler(execute.Seal(*h))
}

// hiding returns secrets with the lease among them.
func hiding(secrets *secret.Set, lease string) *secret.Set {
	if lease == "" {
		return secrets
	}
	return secrets.With("[lease]", lease)
}

// tickOf is the time of the schedule's tick that made j, or empty.
func tickOf(j *job) string {
	tick, ok := j.Tick()
	if !ok {
		return ""
	}
	return tick.UTC().Format(time.RFC3339)
}
