package slots

import (
	"slices"
	"time"

	"github.com/stintq/stint/internal/engine/job"
)

// Rerun has a batch that was rolled back run again: in halves if it failed, to find the jobs that
// are to blame, and whole if some were cancelled, since those are left out as it begins.
func (s *Slots) Rerun(batch []*job.Attempt, why job.Cause) {
	s.mu.Lock()
	defer s.mu.Unlock()
	q := s.queues[batch[0].Queue]
	// Copies, since a handler that was abandoned may still be using the originals.
	again := make([]*lease, len(batch))
	for i, a := range batch {
		l := &lease{queue: q, stopped: job.CauseCrash, rerun: true}
		l.Info, again[i] = a.Info, l
		if old := s.leaseOf(a); old != nil {
			l.renewedAt, l.stopped, l.survivedCancel = old.renewedAt, old.stopped, old.survivedCancel || why == job.CauseCancel
			s.held[l.ID] = l
		}
	}
	if why == job.CauseCancel {
		q.splits = append(q.splits, again)
	} else {
		first, cut, second := splitBatch(again)
		if s.release(cut...); len(second) > 0 {
			q.splits = append(q.splits, second)
		}
		q.splits = append(q.splits, first)
	}
	s.activate(q)
	if s.closed {
		s.giveBack(time.Time{})
	}
}

// outlastsCancel reports whether a batch goes on though one of its jobs is cancelled. It is rolled
// back for that only once, or a trickle of cancellations would keep its other jobs from ever finishing.
func (t *task) outlastsCancel() bool {
	return slices.ContainsFunc(t.leases, func(l *lease) bool { return l.survivedCancel && l.stopped == "" && !l.ended })
}

// giveBackIfPaused gives back a task that is a rerun if its queue has been paused. Reruns may wait long
// for a slot, and no claim stands between them and a pause. It unlocks s.mu meanwhile.
func (s *Slots) giveBackIfPaused(t *task) {
	if !t.leases[0].rerun {
		return
	}
	s.wakeRunner()
	s.mu.Unlock()
	// If it cannot be told, the batch goes on: giving it back would undo the search for its failing jobs.
	paused := s.Paused(t.queue.Queue)
	s.mu.Lock()
	if paused {
		s.release(slices.Concat(append(t.queue.splits, t.leases)...)...)
		t.queue.splits, t.leases = nil, nil
	}
}
