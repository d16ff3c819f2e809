// Package worker runs jobs.
//
// Give [New] a pool and a handler for each queue, then call [Worker.Run]:
//
//	w, err := worker.New(pool, worker.Config{},
//		worker.Transactional(charges, postToLedger),
//		worker.AtLeastOnce(resets, sendReset),
//	)
//	if err != nil {
//		return err
//	}
//	return w.Run(ctx)
//
// # Choosing a handler
//
// Any job can be interrupted, so each form of handler says what a repeat may do.
// For effects in this database use [Transactional], [TransactionalSQL] or
// [TransactionalBatch]: the effect commits with the acknowledgement, exactly once.
// For an outside effect use [AtLeastOnce] if a loss is worse than a duplicate, and
// [AtMostOnce] if a duplicate is worse.
//
// # Failing
//
// A handler's error, panic or timeout uses an attempt, and the job is retried with
// backoff until [MaxAttempts] makes it a dead letter. [Permanent], [RetryAfter],
// [Throttled], [NotSent], [Snooze] and [Unready] change that. A lost lease or connection
// uses no attempt, but the fifth makes a dead letter too.
//
// A handler's context ends at its [Timeout], when the job is cancelled, when its
// lease is lost, and when [Config].ShutdownGrace runs out; [context.Cause] says
// which. zerolog.Ctx(ctx) logs with the job's fields.
//
// # Connections
//
// Transactional handlers run on the pool's connections and leave one free, so the
// pool's size bounds how many run at once. The worker claims, renews and listens on
// up to six more of its own, made with the pool's settings and hooks.
package worker
