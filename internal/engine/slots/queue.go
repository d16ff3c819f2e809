package slots

import (
	"cmp"
	"database/sql"
	"time"

	"github.com/stintq/stint/internal/engine/job"
)

// A queue is one's share of the slots, and its jobs that wait for them.
type queue struct {
	*job.Queue
	// capacity is the most slots it can ever have.
	capacity int
	// pools are those that each of its tasks takes a connection from.
	pools []*pool

	buffer     []*lease      // claimed, and waiting for a slot
	splits     [][]*lease    // batches to run again, whole or in halves, which go first
	running    int           // slots in use
	reserved   int           // slots kept free for the jobs of the next claim
	waiting    bool          // it has due jobs, which are not claimed until slots are reserved for them
	active     bool          // it is in Slots.active
	noPrefetch bool          // it is limited, or has jobs that have crashed
	perJob     time.Duration // a slot's recent time for each job; zero if unknown
}

// A pool counts the connections that handlers' transactions may still take from one pool, or a share of it.
type pool struct{ free int }

func newQueues(config Config) map[*job.Queue]*queue {
	// One connection is left for handlers that use the pool beside their transaction.
	whole := &pool{free: max(config.PoolSize-1, 1)}
	unreserved := &pool{free: min(whole.free, config.Concurrency)}
	for _, q := range config.Queues {
		if q.OwnsTx {
			unreserved.free = max(unreserved.free-q.Reserved, 1)
		}
	}
	queues, sqlPools := map[*job.Queue]*queue{}, map[*sql.DB]*pool{}
	for _, settings := range config.Queues {
		q := &queue{Queue: settings, capacity: min(settings.Concurrency, config.Concurrency)}
		if q.OwnsTx {
			if q.pools = append(q.pools, whole); q.Reserved == 0 {
				q.pools = append(q.pools, unreserved)
			}
		}
		// A *sql.DB may draw on the worker's pool, so its handlers count against both.
		if q.SQLDB != nil && q.SQLDB.Stats().MaxOpenConnections > 0 {
			if sqlPools[q.SQLDB] == nil {
				sqlPools[q.SQLDB] = &pool{free: max(q.SQLDB.Stats().MaxOpenConnections-1, 1)}
			}
			q.pools = append(q.pools, sqlPools[q.SQLDB])
		}
		if queues[settings] = q; !q.Flow { // A flow lends its connection while it calls outside.
			q.capacity = q.room()
		}
	}
	return queues
}

func (q *queue) empty() bool { return len(q.buffer) == 0 && len(q.splits) == 0 }

// outranks reports whether a contested slot goes to q.
func (q *queue) outranks(other *queue) bool {
	return cmp.Or(cmp.Compare(q.Rank, other.Rank), cmp.Compare(q.running+q.reserved, other.running+other.reserved)) < 0
}

// room is how many more slots its own limits allow it.
func (q *queue) room() int {
	room := q.capacity - q.running - q.reserved
	for _, p := range q.pools {
		room = min(room, p.free)
	}
	return room
}

// takeConns gives connections back if n is negative.
func (q *queue) takeConns(n int) {
	for _, p := range q.pools {
		p.free -= n
	}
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

// nextBatchSize is how many jobs of the buffer its next task gets. A job that has crashed runs alone.
func (q *queue) nextBatchSize() int {
	n := 1
	for n < min(q.BatchSize, len(q.buffer)) && q.buffer[0].Crashes == 0 && q.buffer[n].Crashes == 0 {
		n++
	}
	return wholeRuns(q.buffer, n)
}
