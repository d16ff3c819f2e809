package job

import (
	"database/sql"
	"math"
	"math/rand/v2"
	"time"
)

// A Guarantee is what a repeat of a job may do, spelled as in stint.queues.
type Guarantee string

// The guarantees.
const (
	Transactional Guarantee = "transactional"
	AtLeastOnce   Guarantee = "at-least-once"
	AtMostOnce    Guarantee = "at-most-once"
)

// Fenced reports whether an attempt's effect commits with its acknowledgement, so that one that has
// lost its lease can have none. Who runs that transaction is another matter: see [Queue].OwnsTx.
func (g Guarantee) Fenced() bool { return g == Transactional }

// Code is the guarantee as a lease stores it.
func (g Guarantee) Code() string {
	switch g {
	case AtLeastOnce:
		return "l"
	case AtMostOnce:
		return "m"
	}
	return "t"
}

// A Queue is how a worker runs one queue's jobs. It does not change, and the parts know it by its address.
type Queue struct {
	Name      string
	Guarantee Guarantee
	// OwnsTx says that the worker begins a transaction for the handler, and commits it. That is on
	// SQLDB if it is set, and otherwise on the worker's pool.
	OwnsTx bool
	SQLDB  *sql.DB
	// Flow says that the handler is one, and so has several transactions in turn.
	Flow bool

	BatchSize, MaxAttempts, Concurrency int
	Timeout, BackoffBase, BackoffCap    time.Duration
	// Reserved is how many of the pool's connections are kept for this queue alone.
	Reserved int
	// Rank decides who gets a contested slot: the lowest.
	Rank int
	// Isolation is the level of the handler's transaction, if that is above READ COMMITTED.
	Isolation sql.IsolationLevel
	// InOrder lets a batch have a run of jobs of one ordering key.
	InOrder bool
	// Strict refuses a payload's unknown fields, and KeepLogs stores what the handler logs.
	Strict, KeepLogs bool
}

// Delegates reports whether the application acknowledges the queue's jobs, in a transaction of its own.
func (q *Queue) Delegates() bool { return q.Guarantee.Fenced() && !q.OwnsTx }

// DefaultQueue has the values that a handler's options start from.
var DefaultQueue = Queue{
	BatchSize: 1, MaxAttempts: 10, Concurrency: math.MaxInt,
	Timeout: 5 * time.Minute, BackoffBase: 5 * time.Second, BackoffCap: time.Hour,
}

// MaxBatchSize keeps a batch within what one claim can bring.
const MaxBatchSize = 10_000

// Backoff is the wait after the given attempt, from 1, has failed.
func (q *Queue) Backoff(attempt int) time.Duration {
	// Floats cannot wrap around, however large the attempt.
	wait := min(math.Ldexp(float64(q.BackoffBase), attempt-1), float64(q.BackoffCap))
	low, high := wait*0.75, min(wait*1.25, float64(q.BackoffCap))
	if wait = low + rand.Float64()*(high-low); wait >= float64(q.BackoffCap) {
		return q.BackoffCap
	}
	return max(time.Duration(wait), 1)
}

// A Demand is how many jobs the slots have room for, and so what one claim asks for.
type Demand struct {
	Queues []QueueDemand
	// Budget bounds the jobs that are claimed ahead of a free slot, and ByteBudget the size of all.
	Budget, ByteBudget int
	// TakeSuspect allows one job that has crashed more than once. A worker holds one such at a time.
	TakeSuspect bool
	// Pace is about how many jobs the worker has finished in the last 50 ms.
	Pace float64
	// Patience is how long the next claim may wait for more slots to come free, at little cost to their use.
	Patience time.Duration
}

// A QueueDemand asks for Want jobs of a queue. Slots is how many are being kept free for them.
type QueueDemand struct {
	Queue       *Queue
	Want, Slots int
}
