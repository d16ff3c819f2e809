package slots

import (
	"context"
	"slices"

	"github.com/stintq/stint/internal/engine/job"
)

// A lender is a task that waits to have its connection back.
type lender struct {
	task     *task
	regained chan struct{}
}

func (s *Slots) taskOf(call job.Task) *task {
	for t := range s.tasks {
		if t.call == call {
			return t
		}
	}
	return nil
}

func (t *task) lend() {
	if !t.lent {
		t.lent = true
		t.queue.takeConns(-1)
	}
}

// Lend lets other handlers have a task's connection until Regain. The task keeps its slot.
func (s *Slots) Lend(call job.Task) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.taskOf(call).lend()
	if s.dispatch(); len(s.ready) == 0 {
		s.Claimer.Wake()
	}
	s.wakeRunner()
}

// Regain waits until the task can have a connection again, ahead of any job that has yet to start, or until ctx ends.
func (s *Slots) Regain(ctx context.Context, call job.Task) {
	s.mu.Lock()
	l := &lender{s.taskOf(call), make(chan struct{})}
	s.lenders = append(s.lenders, l)
	s.repay()
	repaid := !l.task.lent
	s.mu.Unlock()
	if repaid {
		return
	}

	select {
	case <-l.regained:
	case <-ctx.Done():
		s.mu.Lock()
		defer s.mu.Unlock()
		s.lenders = slices.DeleteFunc(s.lenders, func(other *lender) bool { return other == l })
	}
}

// repay gives free connections to the lenders that have waited longest.
func (s *Slots) repay() {
	s.lenders = slices.DeleteFunc(s.lenders, func(l *lender) bool {
		if slices.ContainsFunc(l.task.queue.pools, func(p *pool) bool { return p.free <= 0 }) {
			return false
		}
		l.task.lent = false
		l.task.queue.takeConns(1)
		close(l.regained)
		return true
	})
}
