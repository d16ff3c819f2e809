package slots

import (
	"math"
	"time"

	"github.com/stintq/stint/internal/engine/conn"
	"github.com/stintq/stint/internal/engine/job"
)

// A task is a slot in use.
type task struct {
	queue  *queue
	leases []*lease
	one    [1]*lease // backs leases, unless they are a batch
	// call is nil until the task has a goroutine, and if none of its jobs may start.
	call      job.Task
	startedAt time.Time
	abandoned bool
	// lent says that it does not count against its queue's pools just now.
	lent bool
}

// wakeRunner has a goroutine come for the ready tasks, unless one is on its way. A fresh goroutine's stack
// costs more to grow than a quick job costs to run, so they are kept, and woken one at a time, each by
// the last: quick handlers then share a few, and slow ones soon get one each.
func (s *Slots) wakeRunner() {
	if s.waking || len(s.ready) == 0 {
		return
	}
	s.waking = true
	if last := len(s.idle) - 1; last >= 0 {
		s.idle[last].Send()
		s.idle = s.idle[:last]
	} else {
		go s.runTasks()
	}
}

// runTasks runs ready tasks until the slots close. It takes the lock itself.
func (s *Slots) runTasks() {
	wake := conn.NewSignal()
	var t *task
	timeout := time.AfterFunc(math.MaxInt64, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if t != nil && t.call != nil && time.Since(t.startedAt) >= t.queue.Timeout {
			t.call.Interrupt(job.CauseTimeout)
		}
	})
	defer func() {
		timeout.Stop()
		if t != nil { // Its handler called runtime.Goexit.
			s.mu.Lock()
			s.freeSlot(t)
			s.wakeRunner()
			t = nil
		}
		s.mu.Unlock()
	}()

	s.mu.Lock()
	s.waking = false
	for {
		for len(s.ready) > 0 {
			t, s.ready[0], s.ready = s.ready[0], nil, s.ready[1:]
			s.giveBackIfPaused(t)
			if s.begin(t); t.call != nil {
				s.wakeRunner()
				s.mu.Unlock()
				timeout.Reset(t.queue.Timeout)
				t.call.Run()
				s.mu.Lock()
			}
			s.freeSlot(t)
			t = nil
		}
		if s.closed {
			return
		}
		s.idle = append(s.idle, wake)
		s.mu.Unlock()
		<-wake
		s.mu.Lock()
		s.waking = false
	}
}

// begin is the last check before a handler. A job must not start if it was cancelled or has expired, or
// if its lease may have run out, as when the process was frozen.
func (s *Slots) begin(t *task) {
	t.startedAt = time.Now()
	leases, attempts := t.leases[:0], s.starting[:0]
	// left says that the job before this one does not start. A batch that begins within a run has lost its head.
	left := true
	for _, l := range t.leases {
		if left = left && l.Follows || s.closed || l.stopped != "" || l.Expired(t.startedAt) || t.startedAt.Sub(l.renewedAt) > s.Lease; left {
			s.release(l)
		} else {
			l.task = t
			leases, attempts = append(leases, l), append(attempts, &l.Attempt)
		}
	}
	if t.leases, s.starting = leases, attempts; len(leases) > 0 {
		t.call = s.NewTask(attempts, t.startedAt)
	}
	clear(attempts)
}

func (s *Slots) freeSlot(t *task) {
	q := t.queue
	delete(s.tasks, t)
	s.free++
	q.running--
	t.lend()
	if n := len(t.leases); n > 0 {
		s.finished += n
		q.observe(time.Since(t.startedAt) / time.Duration(n))
	}

	if s.dispatch(); len(s.ready) == 0 {
		s.Claimer.Wake()
	}
	if s.closed || len(s.tasks) == 0 {
		s.changed.Send()
	}
}

// Abandon lets other handlers have the connection of one that will not return. It keeps its slot.
func (s *Slots) Abandon(call job.Task) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.taskOf(call); t != nil {
		t.abandoned = true
		t.lend()
	}
	s.dispatch()
	s.wakeRunner()
	s.Claimer.Wake()
	s.changed.Send()
}

// Running lists the calls of handlers that have not returned.
func (s *Slots) Running() (calls []job.Task) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for t := range s.tasks {
		if t.call != nil {
			calls = append(calls, t.call)
		}
	}
	return calls
}
