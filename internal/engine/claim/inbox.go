package claim

import (
	"sync"
	"time"

	"github.com/stintq/stint/internal/engine/conn"
)

// An Inbox holds what other goroutines have learned until the claimer acts on it. No method blocks.
type Inbox struct {
	wake conn.Signal

	mu      sync.Mutex
	pending notifications
}

type notifications struct {
	sweep  bool
	queues map[string]bool
	lookBy time.Time
	// unanswered are the tokens of hand-offs that may have committed without our knowing.
	unanswered []int64
}

// NewInbox returns an empty Inbox.
func NewInbox() *Inbox { return &Inbox{wake: conn.NewSignal()} }

// Wake says that there may be room for more jobs.
func (in *Inbox) Wake() { in.wake.Send() }

// Sweep says that jobs may have appeared behind the cursors, or that settings have changed.
func (in *Inbox) Sweep() {
	in.add(func(n *notifications) { n.sweep = true })
}

// Announce says that a queue probably has a job to claim.
func (in *Inbox) Announce(queue string) {
	in.add(func(n *notifications) {
		if n.queues == nil {
			n.queues = map[string]bool{}
		}
		n.queues[queue] = true
	})
}

// DueAt says when a job that this worker has put off is due.
func (in *Inbox) DueAt(at time.Time) {
	in.add(func(n *notifications) { n.lookBy = conn.Earliest(n.lookBy, at) })
}

// Release gives back whatever is leased under the token of a hand-off whose answer never came.
func (in *Inbox) Release(token int64) {
	in.add(func(n *notifications) { n.unanswered = append(n.unanswered, token) })
}

func (in *Inbox) add(change func(*notifications)) {
	in.mu.Lock()
	change(&in.pending)
	in.mu.Unlock()
	in.Wake()
}

func (in *Inbox) take() notifications {
	in.mu.Lock()
	defer in.mu.Unlock()
	n := in.pending
	in.pending = notifications{}
	return n
}

// readInbox acts on the inbox, and reports whether it names a queue to claim from without looking first.
func (c *Claimer) readInbox() (announced bool) {
	n, now := c.Inbox.take(), time.Now()
	c.unanswered = append(c.unanswered, n.unanswered...)
	c.poller.by(n.lookBy)
	if len(n.queues) > 0 || n.sweep {
		c.poller.restart(now) // Of the producers that commit at once, only one notifies.
	}
	if n.sweep {
		c.poller.sweepBy(now)
		for _, q := range c.queues {
			q.notBefore = time.Time{}
			for _, l := range q.lanes {
				l.heldUntil = time.Time{}
			}
		}
	}
	groups := map[string]bool{}
	for name := range n.queues {
		if q := c.byName[name]; q != nil {
			if !q.paused {
				q.notBefore = time.Time{}
			}
			groups[q.group] = true
			q.expectJobs()
			announced = true
		}
	}
	if delete(groups, ""); c.crowded && len(groups) > 0 { // The queue may be too far back to ask for the place that it has freed.
		for _, q := range c.queues {
			if groups[q.group] && !q.paused {
				q.notBefore = time.Time{}
			}
		}
	}
	return announced && !n.sweep
}
