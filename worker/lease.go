package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/stintq/stint/db"
)

// While the worker holds jobs it looks them over every keeperTick, and asks for
// cancellations every cancelPoll.
const (
	keeperTick = 100 * time.Millisecond
	cancelPoll = 400 * time.Millisecond
)

// keepLeases renews leases, halts jobs that were cancelled or lost, gives back those that
// have waited too long for a slot, and shows that the worker is alive.
func (r *run) keepLeases() {
	c := &caller{run: r, doing: "renew leases", limit: r.untilSilent}
	renewAfter := r.config.Lease / 3
	tick := min(keeperTick, renewAfter/2)
	beatAt, wasConnected := time.Now(), false

	for wait := tick; sleep(r.alive, wait, r.keeper); {
		now := time.Now()
		due, running, holding := r.slots.review(now, renewAfter)
		connected := r.connected.Load()
		if since := now.Sub(beatAt); len(due) > 0 || since >= renewAfter || holding && since >= cancelPoll || connected != wasConnected {
			if c.call(r.alive, func(ctx context.Context) error { return r.heartbeat(ctx, due, running, connected) }) == nil {
				beatAt, wasConnected = now, connected
			} else {
				r.slots.haltExpired()
				holding = true
			}
		}
		if wait = tick; !holding {
			wait = time.Until(beatAt.Add(renewAfter))
		}
	}
}

// untilSilent is context.WithTimeout for a renewal. Its time starts again whenever the database
// says that the renewal is waiting for a lock: no lease is rescued for as long as it does.
func (r *run) untilSilent(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for {
			select {
			case <-r.stalled:
			case <-time.After(d):
				cancel(context.DeadlineExceeded)
			case <-ctx.Done():
				return
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

func (r *run) noteStall() {
	if r.sparedAt.since() > r.answerTime() {
		r.log.Warn().Msg("a lock on stint's tables holds up renewals; the leases last until it is released")
	}
	r.sparedAt.mark()
	r.stalled.send()
}

// review gives back stale jobs, and lists the leases to renew, by id, and the slots that
// each queue is using.
func (s *slots) review(now time.Time, renewAfter time.Duration) (due []*attempt, running map[string]int, holding bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.giveBack(now.Add(-staleAfter))
	for _, a := range s.held {
		if now.Sub(a.renewedAt) >= renewAfter && a.halt != causeCrash {
			due = append(due, a)
		}
	}
	slices.SortFunc(due, func(a, b *attempt) int { return cmp.Compare(a.info.ID, b.info.ID) })
	running = map[string]int{}
	for t := range s.tasks {
		running[t.queue.queue]++
	}
	s.watched = len(s.held) > 0
	return due, running, s.watched
}

func (r *run) heartbeat(ctx context.Context, due []*attempt, running map[string]int, connected bool) error {
	text, err := json.Marshal(running)
	if err != nil {
		return err
	}
	p := db.HeartbeatParams{
		ID: r.id, LeaseSeconds: r.config.Lease.Seconds(), Connected: connected, Running: string(text),
		Ids: make([]int64, len(due)), Tokens: make([]int64, len(due)),
	}
	for i, a := range due {
		p.Ids[i], p.Tokens[i] = a.info.ID, a.token
	}
	sentAt := time.Now()
	queries := db.New(r.renewing)
	answer, err := queries.Heartbeat(ctx, p)
	if err != nil {
		return err
	}
	if len(answer.Skipped) > 0 {
		r.sparedAt.mark()
	}
	r.slots.renewed(due, answer, sentAt)
	if answer.Registered {
		return nil
	}

	// It was taken for dead.
	if err = r.register(ctx); err == nil {
		p.Ids, p.Tokens = []int64{}, []int64{}
		_, err = queries.Heartbeat(ctx, p)
	}
	return err
}

func (s *slots) renewed(due []*attempt, answer db.HeartbeatRow, sentAt time.Time) {
	slices.Sort(answer.Lost)
	slices.Sort(answer.Skipped)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, asked := range due {
		a := s.held[asked.info.ID]
		if a == nil || a.token != asked.token {
			continue
		}
		if _, lost := slices.BinarySearch(answer.Lost, a.info.ID); lost {
			s.halt(a, causeCrash)
		} else if _, skipped := slices.BinarySearch(answer.Skipped, a.info.ID); !skipped {
			a.renewedAt = sentAt
		}
	}
	for _, id := range answer.Cancelled {
		if a := s.held[id]; a != nil {
			s.halt(a, causeCancel)
		}
	}
}

// haltExpired stops the jobs whose leases have run out while the database was out of
// reach, since it may be within another worker's.
func (s *slots) haltExpired() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, a := range s.held {
		if min(time.Since(a.renewedAt), s.run.sparedAt.since()) > s.run.config.Lease {
			s.halt(a, causeCrash)
		}
	}
}
