package slots

import (
	"math"
	"time"

	"github.com/stintq/stint/internal/engine/job"
)

const (
	// A worker claims ahead about as much as it finishes in prefetchTime, within these bounds.
	prefetchTime  = 50 * time.Millisecond
	maxPrefetch   = 4000
	prefetchBytes = 16 << 20

	// minTurn is the least that a busy queue gets of a claim. Claiming a little from each
	// of many queues costs far more than letting them take turns.
	minTurn = 200

	manyRunning = 32
	maxPatience = 5 * time.Millisecond
)

// Demand says what to claim of the queues that have due jobs. It reserves free slots for those that do not
// prefetch, until Admit brings their jobs or a later Demand leaves them out.
func (s *Slots) Demand(due []*job.Queue) job.Demand {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	s.reserveFor(due, now)

	if elapsed := float64(now.Sub(s.pacedAt)) / float64(prefetchTime); elapsed > 0 {
		faded := math.Exp(-elapsed)
		s.pace = s.pace*faded + float64(s.finished)*(1-faded)/elapsed
		s.pacedAt, s.finished = now, 0
	}

	ahead, limit := int(s.pace)+s.Concurrency, maxPrefetch
	for _, q := range due {
		if q.BatchSize > 1 {
			ahead, limit = max(ahead, int(s.pace)+2*q.BatchSize), max(limit, 2*q.BatchSize)
		}
	}
	ahead = min(ahead, limit)
	// Outcomes that wait for the database count too, so that claims cannot outrun it.
	if s.ended > limit || s.backedUp() {
		return job.Demand{}
	}
	d := job.Demand{ByteBudget: max(prefetchBytes-s.bufferedBytes, 1), TakeSuspect: s.suspect == nil, Pace: s.pace}
	if s.buffered <= ahead/2 && s.bufferedBytes <= prefetchBytes/2 {
		d.Budget = min(ahead-s.buffered, limit/2)
	}
	s.refillAt = ahead / 2

	asked, starved := 0, 0
	for _, settings := range due {
		q, r := s.queues[settings], job.QueueDemand{Queue: settings}
		switch target := s.prefetch(q); {
		case q.reserved > 0:
			r.Slots, r.Want = q.reserved, min(q.reserved*q.BatchSize, limit)
		case target == 0 || len(q.buffer) > target/2 || asked > 2*max(d.Budget, s.free):
			continue
		case d.Budget > 0:
			r.Want = min(target-len(q.buffer), max(d.Budget/len(due), minTurn, q.BatchSize))
			if r.Want > q.BatchSize {
				r.Want -= r.Want % q.BatchSize
			}
			asked += r.Want
		case len(q.buffer) == 0 && q.room() > 0 && starved < s.free:
			// Other queues' jobs fill the buffer, but cannot use the slots that are free.
			r.Want = min(q.room(), s.free-starved)
			starved += r.Want
		default:
			continue
		}
		d.Queues = append(d.Queues, r)
	}
	d.Budget += starved
	d.Patience = s.patience(due)
	return d
}

// Spare reports whether a job of the queue could start now without taking a slot that another is waiting for.
func (s *Slots) Spare(settings *job.Queue) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	q := s.queues[settings]
	return !s.closed && s.buffered == 0 && s.free > 0 && q.room() > 0 && s.prefetch(q) > 0
}

// patience is a twentieth of a job's time, if the only due queue has many slow jobs running. Their slots come
// free one by one, and a claim for each would cost the database more than the jobs do.
func (s *Slots) patience(due []*job.Queue) time.Duration {
	if len(due) != 1 {
		return 0
	}
	if q := s.queues[due[0]]; q.running >= manyRunning && s.prefetch(q) == 0 {
		return min(q.perJob/20, maxPatience)
	}
	return 0
}

func (s *Slots) reserveFor(due []*job.Queue, now time.Time) {
	for _, q := range s.active {
		q.waiting = false
	}
	for _, settings := range due {
		q := s.queues[settings]
		// The worker may have stepped back from the queue since the claimer listed it.
		if q.waiting = s.prefetch(q) == 0 && !now.Before(s.RetryAt(settings)); q.waiting {
			s.activate(q)
		}
	}
	for _, q := range s.active {
		if !q.waiting {
			s.unreserve(q)
		}
	}
	s.dispatch()
	s.wakeRunner()
}

// prefetch is how many of a queue's jobs may be claimed ahead of a free slot.
func (s *Slots) prefetch(q *queue) int {
	if q.Guarantee == job.AtMostOnce || q.noPrefetch || !s.RetryAt(q.Queue).IsZero() ||
		q.perJob == 0 || q.perJob*time.Duration(q.BatchSize) > prefetchTime {
		return 0
	}
	return min(q.capacity, maxPrefetch) * int(min(prefetchTime/q.perJob, 2*job.MaxBatchSize))
}

// backedUp reports whether the outcomes that wait for the database take so much memory that
// no more jobs may start.
func (s *Slots) backedUp() bool {
	return s.endedBytes > prefetchBytes
}
