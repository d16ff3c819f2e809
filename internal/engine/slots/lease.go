package slots

import (
	"cmp"
	"slices"
	"time"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/engine/job"
)

// staleAfter is how long a prefetched job may wait for a slot before it is given back.
// So a pause takes effect within a second, and another worker can have the job.
const staleAfter = 400 * time.Millisecond

// A lease is a job that this worker holds.
type lease struct {
	job.Attempt
	queue     *queue
	arrivedAt time.Time // when the claim's answer came
	renewedAt time.Time // no later than when the lease last began
	task      *task     // set while a handler has it
	stopped   job.Cause // why it must not start, or go on
	ended     bool      // its outcome is on its way to the database
	endedSize int       // what it counts for in Slots.endedBytes
	// rerun says that its batch was rolled back, and survivedCancel that this was for another job's cancellation.
	rerun, survivedCancel bool
}

// leaseOf returns nil if the attempt has been recorded, or a later claim or a rerun has taken its place.
func (s *Slots) leaseOf(a *job.Attempt) *lease {
	if l := s.held[a.ID]; l != nil && &l.Attempt == a {
		return l
	}
	return nil
}

// stop keeps a job from starting, or interrupts its handler.
func (l *lease) stop(why job.Cause) {
	if l.stopped != "" || l.ended {
		return
	}
	if l.stopped = why; l.task != nil && (why != job.CauseCancel || !l.task.outlastsCancel()) {
		l.task.call.Interrupt(why)
	}
}

// Review gives back jobs that have waited too long for a slot. It returns those whose leases are older than
// renewAfter, in order of id, the slots that each queue is using, and whether any job is held.
func (s *Slots) Review(renewAfter time.Duration) (due []*job.Attempt, running map[string]int, holding bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	s.giveBack(now.Add(-staleAfter))
	for _, l := range s.held {
		if now.Sub(l.renewedAt) >= renewAfter && l.stopped != job.CauseCrash {
			due = append(due, &l.Attempt)
		}
	}
	slices.SortFunc(due, func(a, b *job.Attempt) int { return cmp.Compare(a.ID, b.ID) })
	running = map[string]int{}
	for t := range s.tasks {
		running[t.queue.Name]++
	}
	s.reviewing = len(s.held) > 0
	return due, running, s.reviewing
}

// Renewed takes the answer to a heartbeat for those jobs, and stops any job that is lost or cancelled.
func (s *Slots) Renewed(due []*job.Attempt, answer db.HeartbeatRow, sentAt time.Time) {
	slices.Sort(answer.Lost)
	slices.Sort(answer.Skipped)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, asked := range due {
		l := s.held[asked.ID]
		if l == nil || l.Token != asked.Token {
			continue
		}
		if _, lost := slices.BinarySearch(answer.Lost, l.ID); lost {
			l.stop(job.CauseCrash)
		} else if _, skipped := slices.BinarySearch(answer.Skipped, l.ID); !skipped {
			l.renewedAt = sentAt
		}
	}
	for _, id := range answer.Cancelled {
		if l := s.held[id]; l != nil {
			l.stop(job.CauseCancel)
		}
	}
}

// StopLapsed stops the jobs whose leases have run out by this worker's clock. The database may be out of
// its reach, but within that of another worker.
func (s *Slots) StopLapsed() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.held {
		if time.Since(l.renewedAt) > s.Lease {
			l.stop(job.CauseCrash)
		}
	}
}
