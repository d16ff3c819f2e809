package worker

import (
	"slices"
	"sync/atomic"
	"time"
)

// A queue is a handler with all that one run knows of its jobs.
type queue struct {
	Handler
	// capacity is the most slots it can ever have.
	capacity int
	gates    []*gate
	// fault is set while the worker cannot run the queue's jobs.
	fault atomic.Pointer[fault]

	// Used by the claimer alone.
	lanes     lanes
	notBefore time.Time
	paused    bool
	turn      int64
	plain     bool // stint._claim_plain would have taken its last job

	// Guarded by slots.mu.
	buffer   []*attempt    // claimed, and waiting for a slot
	splits   [][]*attempt  // batches to run again, whole or in halves, which go first
	running  int           // slots in use
	reserved int           // slots kept free for the jobs of the next claim
	wanting  bool          // it has due jobs that are claimed only for slots kept free
	listed   bool          // it is in slots.active
	careful  bool          // it is limited, or has jobs that have crashed
	perJob   time.Duration // a slot's recent time for each job; zero if unknown

	// Kept by its handlers' transactions.
	inSavepoint atomic.Bool  // its handler has left a transaction in which no job could be acknowledged
	sqlBaseline atomic.Value // the *baseline of its *sql.DB, if the driver is not pgx
}

// A gate counts the connections that transactional handlers may still take from one pool.
type gate struct{ free int }

// room is how many more slots its own limits allow it.
func (q *queue) room() int {
	room := q.capacity - q.running - q.reserved
	for _, g := range q.gates {
		room = min(room, g.free)
	}
	return room
}

func (q *queue) passGates(n int) {
	for _, g := range q.gates {
		g.free -= n
	}
}

// prefetch is how many of its jobs may be claimed ahead of a free slot.
func (q *queue) prefetch() int {
	if q.guarantee == atMostOnce || q.careful || q.fault.Load() != nil ||
		q.perJob == 0 || q.perJob*time.Duration(q.batchSize) > prefetchTime {
		return 0
	}
	return min(q.capacity, maxPrefetch) * int(min(prefetchTime/q.perJob, 2*maxBatchSize))
}

// observe learns from a task's duration: quickly if it was slower than those before.
func (q *queue) observe(perJob time.Duration) {
	switch perJob = max(perJob, 1); {
	case q.perJob == 0:
		q.perJob = perJob
	case perJob > q.perJob:
		q.perJob += (perJob - q.perJob) / 4
	default:
		q.perJob += (perJob - q.perJob) / 8
	}
}

// fewLanes is how many can be tried blindly for less than it costs to look first.
const fewLanes = 4

// expectJobs has the next claim try the queue without looking first.
func (q *queue) expectJobs() {
	for _, l := range q.lanes {
		l.due = l.due || l.Lane == 0 || len(q.lanes) <= fewLanes
	}
}

// take removes the jobs of its next task from the buffer. A job that has crashed runs alone.
func (q *queue) take() []*attempt {
	n := 1
	for n < min(q.batchSize, len(q.buffer)) && q.buffer[0].crashes == 0 && q.buffer[n].crashes == 0 {
		n++
	}
	// The buffer's array must not keep finished jobs, and their results, from being collected.
	taken := slices.Clone(q.buffer[:n])
	clear(q.buffer[:n])
	if q.buffer = q.buffer[n:]; len(q.buffer) == 0 {
		q.buffer = nil
	}
	return taken
}
