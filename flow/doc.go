// Package flow is for jobs whose handler can wait: for other jobs, a time or a signal. A flow is a saga written
// as one Go function. It has a queue, keys, retries and dead letters like any job.
//
// The function runs from its top each time that the job is claimed. A step that is on record returns its result
// and does not run. So whatever has an effect, or may give another answer next time, belongs in a step.
//
// The stretch from one wait to the next is a leg, and is one transaction: its steps' writes, their records, the
// jobs that it starts and the wait commit together. A waiting flow holds no lease, connection or goroutine.
//
// Return every error. A call that must wait returns one too. If the error is a [*jobs.DeadError],
// [jobs.ErrCancelled], [ErrTimeout] or [worker.Permanent], the flow can never go on: each step that has an [Undo] is
// undone, last first, and the flow becomes a dead letter, undone. After any other error it is retried from the
// start of its leg, and in the end waits for a person with nothing undone.
//
// Steps are matched by name, so they can be added, removed and reordered under running flows. A flow may have
// 10,000 steps, 1,000 waits and 16 MiB of results.
package flow
