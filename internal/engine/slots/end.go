package slots

import (
	"slices"
	"time"

	"github.com/stintq/stint/internal/engine/job"
)

// Ended passes an outcome on to be recorded. The job is held, and its lease renewed, until then.
func (s *Slots) Ended(e job.Ending) {
	size := len(e.Result)
	if e.Err != nil {
		size += len(e.Err.Error())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.markEnded(e.Attempt, size)
	failed := e.Cause != "" && e.Cause != job.CauseUnacknowledged
	s.Settle(e, failed || e.Queue.Guarantee == job.AtMostOnce || s.blocksOthers(e.Attempt))
}

// markEnded notes that the job's outcome is known. size is that of its result and error.
func (s *Slots) markEnded(a *job.Attempt, size int) {
	if l := s.leaseOf(a); l != nil && !l.ended {
		l.task, l.ended, l.endedSize = nil, true, l.Size()+size
		s.ended++
		s.endedBytes += l.endedSize
	}
}

// blocksOthers reports whether the job's end frees a turn in its line, a place under a limit, or a waiter.
func (s *Slots) blocksOthers(a *job.Attempt) bool {
	return a.OrderingKey != "" && !a.HandedOff.Load() || a.Counted || a.Linked || s.queues[a.Queue].noPrefetch
}

// release gives back jobs that were not started.
func (s *Slots) release(leases ...*lease) {
	for _, l := range leases {
		s.markEnded(&l.Attempt, 0)
		s.Settle(job.Ending{Attempt: &l.Attempt, Failure: job.Failure{Cause: job.CauseUnstarted}}, false)
	}
}

// giveBack releases the prefetched jobs that arrived before the given time; if it is
// zero, all that wait for a slot.
func (s *Slots) giveBack(before time.Time) {
	for _, q := range s.active {
		n := len(q.buffer)
		if before.IsZero() {
			s.release(slices.Concat(q.splits...)...)
			q.splits = nil
		} else if fresh := slices.IndexFunc(q.buffer, func(l *lease) bool { return l.arrivedAt.After(before) }); fresh >= 0 {
			n = fresh
		}
		if n > 0 {
			s.release(s.unbuffer(nil, q, n)...)
			q.perJob = 0
		}
	}
}

// Recorded forgets jobs whose outcome the database has.
func (s *Slots) Recorded(attempts ...*job.Attempt) {
	s.mu.Lock()
	defer s.mu.Unlock()
	backedUp := s.backedUp()
	wake, debounced := backedUp || s.ended > maxPrefetch, false
	var announced *job.Queue
	for _, a := range attempts {
		if l := s.leaseOf(a); l != nil {
			s.forget(l)
		}
		if token := a.Unanswered.Load(); token != 0 {
			s.Claimer.Release(token)
		}
		debounced = debounced || a.DebounceKey != ""
		if a.Queue != announced && s.blocksOthers(a) {
			announced = a.Queue
			s.Claimer.Announce(announced.Name)
		}
	}
	if debounced {
		s.Claimer.Sweep() // A newer job of its key may have been waiting for it, behind the cursor.
	}
	if backedUp {
		s.dispatch()
		s.wakeRunner()
	}
	if wake || s.WakeWhenEmpty && len(s.held) == 0 {
		s.Claimer.Wake()
	}
	if s.closed {
		s.changed.Send()
	}
}

func (s *Slots) forget(l *lease) {
	delete(s.held, l.ID)
	if l.ended {
		s.ended--
		s.endedBytes -= l.endedSize
	}
	if s.suspect == l {
		s.suspect = nil
		s.Claimer.Sweep()
	}
}

// Backlog says whether more outcomes are sure to follow soon, and counts those that wait for the database.
func (s *Slots) Backlog() (more bool, ended int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.buffered > 0 || len(s.tasks) >= manyRunning, s.ended
}

// Held counts the jobs whose outcomes have not been recorded.
func (s *Slots) Held() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.held)
}
