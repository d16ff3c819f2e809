// Package slots holds a worker's jobs from their claim until their outcome is recorded, and shares
// its capacity to run them among its queues.
//
// A job waits in its queue's buffer (Admit), gets a slot and a goroutine (dispatch, runTasks), ends (Ended),
// and is forgotten (Recorded). Exported methods lock Slots.mu, and the others need it held unless they say so.
package slots

import (
	"slices"
	"sync"
	"time"

	"github.com/stintq/stint/internal/engine/conn"
	"github.com/stintq/stint/internal/engine/job"
)

// Claimer is told when to claim. Its methods must not block.
type Claimer interface {
	Wake()
	Sweep()
	Announce(queue string)
	Release(token int64)
}

// Config is what [Slots] use. The functions are called with the lock held, and must not block, except Paused.
type Config struct {
	Queues      []*job.Queue
	Concurrency int
	// PoolSize is that of the pool on which handlers' transactions run.
	PoolSize int
	Lease    time.Duration

	Claimer Claimer
	// WakeWhenEmpty has the claimer woken when the last job is recorded, so that a drain can end.
	WakeWhenEmpty bool
	// NewTask makes the call of a handler. It must not keep the slice.
	NewTask func(attempts []*job.Attempt, startedAt time.Time) job.Task
	// Settle records an outcome, and then calls Recorded. urgent says that something waits for that.
	Settle func(e job.Ending, urgent bool)
	// OnHolding is called when there are jobs again after Review has reported none.
	OnHolding func()
	// RetryAt is not zero for a queue that this worker cannot run just now.
	RetryAt func(*job.Queue) time.Time
	Paused  func(*job.Queue) bool
}

// Slots are safe for concurrent use.
type Slots struct {
	Config
	queues map[*job.Queue]*queue
	// changed is sent when something happens that Stop or AwaitRecorded may be waiting for.
	changed conn.Signal

	mu     sync.Mutex
	closed bool
	free   int
	// active are the queues that have asked for a slot. Ties go to the earlier.
	active []*queue
	// tasks has one entry for each slot in use.
	tasks map[*task]struct{}
	// lenders are the tasks that wait in Regain.
	lenders []*lender
	// held has each leased job until its outcome is recorded.
	held map[int64]*lease
	// suspect is the held job that has crashed more than once, if any.
	suspect *lease
	// reviewing says that the caller of Review knows that jobs are held.
	reviewing bool

	// ready are the tasks that wait for a goroutine, and idle the goroutines that wait for a task.
	// waking says that one of those is on its way.
	ready  []*task
	idle   []conn.Signal
	waking bool
	// starting is reused for the argument of NewTask.
	starting []*job.Attempt

	// buffered jobs wait for a slot, and ended ones for the database.
	buffered, bufferedBytes int
	ended, endedBytes       int
	// refillAt is how low the buffers get before the claimer is woken.
	refillAt int
	// pace is about how many jobs were finished in the prefetchTime before pacedAt, and finished how many since.
	pace     float64
	pacedAt  time.Time
	finished int
}

// New starts no goroutine. Those that run tasks start on demand, and end after Close.
func New(config Config) *Slots {
	return &Slots{
		Config: config, queues: newQueues(config), changed: conn.NewSignal(), free: config.Concurrency,
		tasks: map[*task]struct{}{}, held: map[int64]*lease{}, pacedAt: time.Now(),
	}
}

// Capacity is the most slots that a queue can ever have.
func (s *Slots) Capacity(q *job.Queue) int { return s.queues[q].capacity }

// Admit takes in a claim's jobs, and starts those that there are slots for. noPrefetch has each queue that
// the claim tried, and whether its jobs may from now on be claimed only for free slots.
func (s *Slots) Admit(claimed []job.Info, noPrefetch map[*job.Queue]bool) {
	sortRuns(claimed)
	now := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range claimed {
		l := &lease{queue: s.queues[claimed[i].Queue], arrivedAt: now, renewedAt: claimed[i].ClaimedAt}
		l.Info = claimed[i]
		if old := s.held[l.ID]; old != nil {
			old.stop(job.CauseCrash)
			s.forget(old)
		}
		if s.held[l.ID] = l; l.Crashes > 1 {
			s.suspect = l
		}
		l.queue.buffer = append(l.queue.buffer, l)
		s.buffered++
		s.bufferedBytes += l.Size()
		s.activate(l.queue)
	}
	for tried, forbidden := range noPrefetch {
		// The slots that were kept for these jobs are theirs, whoever else is waiting. A queue that fills them
		// all probably has more jobs, so it goes on contesting slots until the next Demand.
		q := s.queues[tried]
		kept := q.reserved
		q.noPrefetch, q.waiting = forbidden, kept > 0 && len(q.buffer) >= kept
		s.unreserve(q)
		for ; kept > 0 && len(q.buffer) > 0 && !s.closed; kept-- {
			s.fillSlot(q)
		}
	}
	if s.closed {
		s.giveBack(time.Time{})
	}
	s.dispatch()
	s.wakeRunner()
	if len(claimed) > 0 && !s.reviewing {
		s.reviewing = true
		s.OnHolding()
	}
}

func (s *Slots) activate(q *queue) {
	if !q.active {
		q.active = true
		s.active = append(s.active, q)
	}
}

func (s *Slots) unreserve(q *queue) {
	s.free += q.reserved
	q.takeConns(-q.reserved)
	q.reserved = 0
}

// dispatch gives each free slot to the queue of the lowest rank that has the fewest. If that queue has yet
// to claim a job for it, the slot is reserved.
func (s *Slots) dispatch() {
	s.repay()
	for s.free > 0 && !s.closed && !s.backedUp() {
		q := s.neediest()
		switch {
		case q == nil:
			return
		case q.empty():
			s.free--
			q.reserved++
			q.takeConns(1)
			s.Claimer.Wake()
		default:
			s.fillSlot(q)
		}
	}
}

// neediest picks the queue for a free slot, and moves it to the end of s.active. It drops those that want none.
func (s *Slots) neediest() *queue {
	best := -1
	for i := 0; i < len(s.active); i++ {
		q := s.active[i]
		switch {
		case q.empty() && !q.waiting && q.reserved == 0:
			q.active = false
			s.active = slices.Delete(s.active, i, i+1)
			i--
		case q.room() <= 0 || q.empty() && (!q.waiting || q.reserved >= maxPrefetch):
		case best < 0 || q.outranks(s.active[best]):
			best = i
		}
	}
	if best < 0 {
		return nil
	}
	q := s.active[best]
	s.active = append(slices.Delete(s.active, best, best+1), q)
	return q
}

// fillSlot gives a slot to the queue's next job or batch.
func (s *Slots) fillSlot(q *queue) {
	t := &task{queue: q}
	if last := len(q.splits) - 1; last >= 0 {
		t.leases, q.splits = q.splits[last], q.splits[:last]
	} else {
		before, had := s.buffered, len(q.buffer)
		t.leases = s.unbuffer(t.one[:0], q, q.nextBatchSize())
		half := s.prefetch(q) / 2
		if before > s.refillAt && s.buffered <= s.refillAt || had > half && len(q.buffer) <= half {
			s.Claimer.Wake()
		}
	}

	s.free--
	q.running++
	q.takeConns(1)
	s.tasks[t] = struct{}{}
	s.ready = append(s.ready, t)
}

// unbuffer removes the first n jobs of the queue's buffer, and appends them to taken.
func (s *Slots) unbuffer(taken []*lease, q *queue, n int) []*lease {
	s.buffered -= n
	for _, l := range q.buffer[:n] {
		s.bufferedBytes -= l.Size()
	}
	taken = append(taken, q.buffer[:n]...)
	clear(q.buffer[:n]) // Its array must not keep finished jobs, and their results, from being collected.
	if q.buffer = q.buffer[n:]; len(q.buffer) == 0 {
		q.buffer = nil
	}
	return taken
}
