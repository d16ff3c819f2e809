package slots

import (
	"time"

	"github.com/stintq/stint/internal/engine/job"
)

// Close starts nothing more, and gives back what has not started.
func (s *Slots) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for _, wake := range s.idle {
		wake.Send()
	}
	s.idle = nil
	s.giveBack(time.Time{})
	// A task that has lent its connection may be waiting for one that is kept for a claim.
	s.reserveFor(nil, time.Now())
}

// Stop closes the slots, waits up to grace for running handlers, and then interrupts them and waits briefly again.
func (s *Slots) Stop(grace time.Duration) {
	s.Close()
	// An abandoned handler that is not fenced may yet report a success.
	returned := func() bool {
		return s.everyTask(func(t *task) bool { return t.abandoned && t.queue.Guarantee.Fenced() })
	}
	if !s.changed.Await(grace, &s.mu, returned) {
		for _, call := range s.Running() {
			call.Interrupt(job.CauseStop)
		}
		s.changed.Await(job.AbandonAfter+job.AbandonAfter/4, &s.mu, returned)
	}
}

// AwaitRecorded follows Stop. It waits up to d until no job is held, and reports whether that came about.
func (s *Slots) AwaitRecorded(d time.Duration) bool {
	return s.changed.Await(d, &s.mu, func() bool {
		return len(s.held) == 0 && s.everyTask(func(t *task) bool { return t.abandoned })
	})
}

func (s *Slots) everyTask(is func(*task) bool) bool {
	for t := range s.tasks {
		if !is(t) {
			return false
		}
	}
	return true
}
