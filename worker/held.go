package worker

import (
	"context"
	"errors"
	"slices"
	"time"
)

// This file is the part of slots that follows a leased job to its end. Methods that do
// not lock slots.mu need it held.

// staleAfter is how long a prefetched job may wait for a slot before it is given back.
// So a pause takes effect within a second, and another worker can have the job.
const staleAfter = 400 * time.Millisecond

// lostConnectionWait is how long the outcome of a job that lost its connection waits. A server that
// is going down ends its sessions one by one, and must not take the news first and count it as a crash.
const lostConnectionWait = 250 * time.Millisecond

// markEnded notes that the job's outcome is known, and needs only recording. outcomeBytes is
// the size of its result or error.
func (s *slots) markEnded(a *attempt, outcomeBytes int) {
	a.task = nil
	if !a.ended && a.held {
		s.ended++
		a.endedSize = a.size() + outcomeBytes
		s.endedBytes += a.endedSize
	}
	a.ended = true
}

// backedUp reports whether the outcomes that wait for the database take so much memory that
// no more jobs may start.
func (s *slots) backedUp() bool {
	return s.endedBytes > prefetchBytes
}

// release gives back a job that was not started.
func (s *slots) release(a *attempt) {
	s.markEnded(a, 0)
	s.run.settler.add(ending{attempt: a, failure: failure{cause: causeUnstarted}})
}

// giveBack releases the prefetched jobs that arrived before the given time; if it is
// zero, all that wait for a slot.
func (s *slots) giveBack(before time.Time) {
	for _, q := range s.active {
		n := len(q.buffer)
		if before.IsZero() {
			for _, a := range slices.Concat(q.splits...) {
				s.release(a)
			}
			q.splits = nil
		} else if fresh := slices.IndexFunc(q.buffer, func(a *attempt) bool { return a.arrivedAt.After(before) }); fresh >= 0 {
			n = fresh
		}
		if n == 0 {
			continue
		}
		for _, a := range q.buffer[:n] {
			s.release(a)
		}
		s.unbuffer(q.buffer[:n])
		q.buffer, q.perJob = q.buffer[n:], 0
	}
}

// halt keeps a job from starting, or interrupts its handler.
func (s *slots) halt(a *attempt, why cause) {
	if a.halt == "" && !a.ended {
		if a.halt = why; a.task != nil && !(why == causeCancel && a.task.outlastsCancel()) {
			a.task.interrupt(why)
		}
	}
}

func (s *slots) forget(a *attempt) {
	if !a.held {
		return
	}
	a.held = false
	delete(s.held, a.info.ID)
	if a.ended {
		s.ended--
		s.endedBytes -= a.endedSize
	}
	if s.suspect == a {
		s.suspect = nil
		s.run.news.sweep()
	}
}

// conclude hands in the outcomes of a task's jobs.
func (s *slots) conclude(endings []ending) {
	s.mu.Lock()
	defer s.mu.Unlock()
	pressing := false
	for _, e := range endings {
		s.markEnded(e.attempt, e.bytes)
		pressing = pressing || e.cause != "" || e.queue.guarantee == atMostOnce || e.holdsOthersUp()
	}
	if slices.ContainsFunc(endings, func(e ending) bool { return e.cause == causeCrash && !errors.Is(e.err, ErrLeaseLost) }) {
		for _, e := range endings {
			s.run.settler.postpone(e, lostConnectionWait)
		}
		return
	}
	s.run.settler.add(endings...)
	if pressing {
		s.run.settler.pressed.Store(true)
	}
}

// letGo forgets jobs whose outcome the database has.
func (s *slots) letGo(attempts ...*attempt) {
	s.mu.Lock()
	defer s.mu.Unlock()
	backedUp := s.backedUp()
	wake, debounced := backedUp || s.ended > maxPrefetch, false
	var moved *queue
	for _, a := range attempts {
		s.forget(a)
		debounced = debounced || a.info.DebounceKey != ""
		if a.holdsOthersUp() && a.queue != moved {
			moved = a.queue
			s.run.news.enqueued(moved.queue)
		}
	}
	if debounced {
		s.run.news.sweep() // A newer job of its key may have been waiting for it, behind the cursor.
	}
	if backedUp {
		s.dispatch()
		s.enlist()
	}
	if wake || s.run.drain && len(s.held) == 0 {
		s.run.news.wake.send()
	}
	if s.closed {
		s.changed.send()
	}
}

// holdsOthersUp reports whether the job's end frees a turn in its line, or a place under a limit.
func (a *attempt) holdsOthersUp() bool {
	return a.info.OrderingKey != "" || a.queue.careful
}

func (s *slots) empty() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.held) == 0
}

// close starts nothing more, and gives back what has not started.
func (s *slots) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for _, wake := range s.parked {
		wake.send()
	}
	s.parked = nil
	s.giveBack(time.Time{})
}

func (s *slots) interruptAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for t := range s.tasks {
		t.interrupt(causeStop)
	}
}

// quiet reports whether no handler is worth waiting for. One that was abandoned is, if
// it may yet report an outside success.
func (s *slots) quiet() bool {
	for t := range s.tasks {
		if !t.abandoned || t.queue.guarantee != transactional {
			return false
		}
	}
	return true
}

func (s *slots) quietOrAbandoned() bool {
	for t := range s.tasks {
		if !t.abandoned {
			return false
		}
	}
	return true
}

// await waits up to d for done, which it calls with the lock held.
func (s *slots) await(d time.Duration, done func() bool) bool {
	ctx, cancel := context.WithTimeout(context.Background(), d)
	defer cancel()
	for {
		s.mu.Lock()
		ok := done()
		s.mu.Unlock()
		if ok || ctx.Err() != nil {
			return ok
		}
		sleep(ctx, d, s.changed)
	}
}
