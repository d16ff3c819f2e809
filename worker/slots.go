package worker

import (
	"database/sql"
	"slices"
	"sync"
	"time"
)

// slots hands the worker's capacity to its queues, and keeps track of every job it holds.
type slots struct {
	run    *run
	queues []*queue
	names  []string
	byName map[string]*queue
	// changed is sent when a task ends or jobs are let go.
	changed signal

	mu     sync.Mutex
	closed bool
	free   int
	// active are the queues that have asked for a slot. Ties go to the earlier.
	active []*queue
	tasks  map[*task]struct{}
	// held has each leased job until its outcome is recorded.
	held    map[int64]*attempt
	ended   int
	suspect *attempt
	// watched says that the lease keeper knows there are jobs to look after.
	watched bool

	ready    []*task
	parked   []signal
	enlisted bool

	buffered, bufferedBytes, endedBytes int
	// refillAt is how low the buffers get before the claimer is woken.
	refillAt int
	finished int
}

func newSlots(r *run) *slots {
	s := &slots{
		run: r, byName: map[string]*queue{}, changed: newSignal(), free: r.config.Concurrency,
		tasks: map[*task]struct{}{}, held: map[int64]*attempt{},
	}
	// One connection is left for handlers that use the pool beside their transaction.
	// A *sql.DB may draw on that same pool, so its handlers pass both gates.
	poolGate := &gate{free: 1}
	if r.pool != nil {
		poolGate.free = max(int(r.pool.Config().MaxConns)-1, 1)
	}
	unreserved := &gate{free: min(poolGate.free, r.config.Concurrency)}
	for _, h := range r.handlers {
		if h.guarantee == transactional {
			unreserved.free = max(unreserved.free-h.connections, 1)
		}
	}
	sqlGates := map[*sql.DB]*gate{}
	for _, h := range r.handlers {
		q := &queue{Handler: h, capacity: min(h.concurrency, r.config.Concurrency)}
		if h.guarantee == transactional {
			q.gates = append(q.gates, poolGate)
			if h.connections == 0 {
				q.gates = append(q.gates, unreserved)
			}
		}
		if h.sqlDB != nil && h.sqlDB.Stats().MaxOpenConnections > 0 {
			if sqlGates[h.sqlDB] == nil {
				sqlGates[h.sqlDB] = &gate{free: max(h.sqlDB.Stats().MaxOpenConnections-1, 1)}
			}
			q.gates = append(q.gates, sqlGates[h.sqlDB])
		}
		q.capacity = q.room()
		q.lanes.get(0)
		s.queues, s.names, s.byName[h.queue] = append(s.queues, q), append(s.names, h.queue), q
	}
	return s
}

// offer tells the slots which queues have due jobs, so that those which do not prefetch
// can have slots kept for them.
func (s *slots) offer(due []*queue) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, q := range s.active {
		q.wanting = false
	}
	for _, q := range due {
		if q.wanting = q.prefetch() == 0; q.wanting {
			s.list(q)
		}
	}
	for _, q := range s.active {
		if !q.wanting {
			s.unreserve(q)
		}
	}
	s.dispatch()
	s.enlist()
}

// admit takes in a claim's jobs. careful has each queue that the claim tried.
func (s *slots) admit(claimed []*attempt, careful map[*queue]bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, a := range claimed {
		if old := s.held[a.info.ID]; old != nil {
			s.halt(old, causeCrash)
			s.forget(old)
		}
		s.held[a.info.ID], a.held = a, true
		if a.crashes > 1 {
			s.suspect = a
		}
		a.queue.buffer = append(a.queue.buffer, a)
		s.buffered++
		s.bufferedBytes += a.size()
		s.list(a.queue)
	}
	for q, isCareful := range careful {
		// The slots that were kept for these jobs are theirs, whoever else is waiting.
		q.careful, q.wanting = isCareful, false
		kept := q.reserved
		s.unreserve(q)
		for ; kept > 0 && len(q.buffer) > 0 && !s.closed; kept-- {
			s.startTask(q)
		}
	}
	if s.closed {
		s.giveBack(time.Time{})
	}
	s.dispatch()
	s.enlist()
	if len(claimed) > 0 && !s.watched {
		s.watched = true
		s.run.keeper.send()
	}
}

func (s *slots) list(q *queue) {
	if !q.listed {
		q.listed = true
		s.active = append(s.active, q)
	}
}

func (s *slots) unreserve(q *queue) {
	s.free += q.reserved
	q.passGates(-q.reserved)
	q.reserved = 0
}

// dispatch gives each free slot to the queue that has the fewest.
func (s *slots) dispatch() {
	for s.free > 0 && !s.closed && !s.backedUp() {
		q := s.neediest()
		switch {
		case q == nil:
			return
		case len(q.buffer) == 0 && len(q.splits) == 0:
			s.free--
			q.reserved++
			q.passGates(1)
			s.run.news.wake.send()
		default:
			s.startTask(q)
		}
	}
}

func (s *slots) neediest() *queue {
	best := -1
	for i := 0; i < len(s.active); i++ {
		q := s.active[i]
		switch {
		case len(q.buffer) == 0 && len(q.splits) == 0 && !q.wanting && q.reserved == 0:
			q.listed = false
			s.active = slices.Delete(s.active, i, i+1)
			i--
		case q.room() <= 0 || len(q.buffer) == 0 && len(q.splits) == 0 && (!q.wanting || q.reserved >= maxPrefetch):
		case best < 0 || q.running+q.reserved < s.active[best].running+s.active[best].reserved:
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

func (s *slots) startTask(q *queue) {
	t := &task{run: s.run, queue: q}
	if last := len(q.splits) - 1; last >= 0 {
		t.attempts, q.splits = q.splits[last], q.splits[:last]
	} else {
		before, had := s.buffered, len(q.buffer)
		t.attempts = q.take()
		s.unbuffer(t.attempts)
		if half := q.prefetch() / 2; before > s.refillAt && s.buffered <= s.refillAt || had > half && len(q.buffer) <= half {
			s.run.news.wake.send()
		}
	}

	s.free--
	q.running++
	q.passGates(1)
	s.tasks[t] = struct{}{}
	s.ready = append(s.ready, t)
}

func (s *slots) unbuffer(attempts []*attempt) {
	s.buffered -= len(attempts)
	for _, a := range attempts {
		s.bufferedBytes -= a.size()
	}
}
