package worker

import "context"

// Middleware runs around a handler, inside its transaction if it has one. What it returns stands
// for the handler's error, so nil without a call of next makes the job succeed unrun. next runs
// once: a second call only returns the first one's error.
//
// For a batch it runs once for each job, each call inside the one before. If one skips next, or
// returns nil for its error, the batch is rolled back and split until that call decides one job alone.
type Middleware func(ctx context.Context, job *JobInfo, next func(context.Context) error) error
