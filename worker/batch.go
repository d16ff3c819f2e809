package worker

import (
	"context"
	"errors"
	"slices"
	"time"
)

const pausedSQL = `SELECT EXISTS (SELECT FROM stint.queues AS q WHERE q.name = $1::text AND q.paused)`

// blamesOne reports whether a batch's failure may be the fault of only some of its jobs.
func blamesOne(f failure) bool {
	switch f.cause {
	case causeError:
		return !is[*SnoozeError](f.err)
	case causePanic, causeTimeout, causeCancel:
		return true
	}
	return f.cause == causeCrash && errors.Is(f.err, ErrLeaseLost)
}

// rerun has a batch that was rolled back run again: in halves if it failed, to find the jobs that
// are to blame, and whole if some were cancelled, since those are left out as it begins.
func (s *slots) rerun(t *task, why cause) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Copies, since a handler that was abandoned may still be using the originals.
	again := make([]*attempt, len(t.attempts))
	for i, a := range t.attempts {
		again[i] = &attempt{
			info: a.info, run: a.run, queue: a.queue, token: a.token, crashes: a.crashes,
			arrivedAt: a.arrivedAt, renewedAt: a.renewedAt, halt: a.halt,
			rerun: true, spared: a.spared || why == causeCancel,
		}
		if a.task = nil; a.held {
			s.held[a.info.ID], again[i].held, a.held = again[i], true, false
		}
	}
	if half := len(again) / 2; why == causeCancel {
		t.queue.splits = append(t.queue.splits, again)
	} else {
		t.queue.splits = append(t.queue.splits, again[half:], again[:half:half])
	}
	s.list(t.queue)
	if s.closed {
		s.giveBack(time.Time{})
	}
}

// outlastsCancel reports whether a batch goes on though one of its jobs is cancelled. It is rolled
// back for that only once, or a trickle of cancellations would keep its other jobs from ever
// finishing. It needs slots.mu held.
func (t *task) outlastsCancel() bool {
	return t.attempts[0].spared && slices.ContainsFunc(t.attempts, func(a *attempt) bool { return a.halt == "" })
}

// heedPause gives back a task that is a rerun if its queue has been paused. Reruns may wait long for
// a slot, and no claim stands between them and a pause. It needs slots.mu held, and lets go of it meanwhile.
func (s *slots) heedPause(t *task) {
	r := s.run
	if !t.attempts[0].rerun || r.trial != nil {
		return
	}
	s.enlist()
	s.mu.Unlock()
	ctx, cancel := context.WithTimeout(r.alive, r.answerTime())
	defer cancel()
	var paused bool
	// If it cannot be told, the batch goes on: giving it back would undo the search for its failing jobs.
	_ = r.own.QueryRow(ctx, pausedSQL, t.queue.queue).Scan(&paused)
	s.mu.Lock()
	if paused {
		for _, a := range slices.Concat(append(t.queue.splits, t.attempts)...) {
			s.release(a)
		}
		t.queue.splits, t.attempts = nil, nil
	}
}
