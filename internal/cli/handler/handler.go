// Package handler has the handlers that need no Go: a SQL statement, an HTTP endpoint and a program.
package handler

import (
	"context"
	"encoding/json"
	"time"

	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

type job = worker.Job[json.RawMessage]

// maxExcerpt is how much of stderr goes into an error.
const maxExcerpt = 4 << 10

// excerptMargin is how much more is read, so that a secret across the cut is still recognized.
const excerptMargin = 60 << 10

func outside(queue string, atMostOnce bool, fn func(context.Context, *job) error, options []worker.Option) worker.Handler {
	if atMostOnce {
		return worker.AtMostOnce(jobs.NewQueue[json.RawMessage](queue), fn, options...)
	}
	return worker.AtLeastOnce(jobs.NewQueue[json.RawMessage](queue), fn, options...)
}

// tickOf is the time of the schedule's tick that made j, or empty.
func tickOf(j *job) string {
	tick, ok := j.Tick()
	if !ok {
		return ""
	}
	return tick.UTC().Format(time.RFC3339)
}
