package worker

import (
	"math"
	"time"
)

// A task that has a slot waits in slots.ready for a goroutine. A fresh goroutine's stack
// costs more to grow than a quick job costs to run, so they are kept, and woken one at a
// time, each by the last: quick handlers then share a few, and slow ones soon get one each.

// enlist has a goroutine come for the ready tasks, unless one is on its way.
func (s *slots) enlist() {
	if s.enlisted || len(s.ready) == 0 {
		return
	}
	s.enlisted = true
	if last := len(s.parked) - 1; last >= 0 {
		s.parked[last].send()
		s.parked = s.parked[:last]
	} else {
		go s.runTasks()
	}
}

// runTasks runs ready tasks until the slots close.
func (s *slots) runTasks() {
	wake := newSignal()
	var t *task
	timeout := time.AfterFunc(math.MaxInt64, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if t != nil && !t.deadline.IsZero() && !time.Now().Before(t.deadline) {
			t.interrupt(causeTimeout)
		}
	})
	defer func() {
		timeout.Stop()
		if t != nil { // Its handler called runtime.Goexit.
			if _, undecided := t.claimEnding(); undecided && len(t.attempts) > 0 {
				s.run.hand(t, failure{causePanic, NotSent(errGoexit)}) // It was still decoding.
			}
			s.mu.Lock()
			s.vacate(t)
			s.enlist()
			t = nil
		}
		s.mu.Unlock()
	}()

	s.mu.Lock()
	s.enlisted = false
	for {
		for len(s.ready) > 0 {
			t, s.ready[0], s.ready = s.ready[0], nil, s.ready[1:]
			s.heedPause(t)
			s.begin(t)
			s.enlist()
			s.mu.Unlock()
			timeout.Reset(t.queue.timeout)
			s.run.execute(t)
			s.mu.Lock()
			s.vacate(t)
			t = nil
		}
		if s.closed {
			return
		}
		s.parked = append(s.parked, wake)
		s.mu.Unlock()
		<-wake
		s.mu.Lock()
		s.enlisted = false
	}
}

// begin is the last check before a handler. A job must not start if it was cancelled, or
// if its lease may have run out, as when the process was frozen.
func (s *slots) begin(t *task) {
	t.startedAt = time.Now()
	t.deadline = t.startedAt.Add(t.queue.timeout)
	starting := t.attempts[:0]
	for _, a := range t.attempts {
		if s.closed || a.halt != "" || t.startedAt.Sub(a.renewedAt) > s.run.config.Lease {
			s.release(a)
		} else {
			a.task = t
			starting = append(starting, a)
		}
	}
	t.attempts = starting
}

// vacate frees a task's slot.
func (s *slots) vacate(t *task) {
	q := t.queue
	delete(s.tasks, t)
	s.free++
	q.running--
	if !t.abandoned {
		q.passGates(-1)
	}
	if n := len(t.attempts); n > 0 {
		s.finished += n
		q.observe(time.Since(t.startedAt) / time.Duration(n))
	}

	if s.dispatch(); len(s.ready) == 0 {
		s.run.news.wake.send()
	}
	if s.closed || len(s.tasks) == 0 {
		s.changed.send()
	}
}
