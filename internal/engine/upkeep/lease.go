package upkeep

import (
	"context"
	"encoding/json"
	"time"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/engine/conn"
	"github.com/stintq/stint/internal/engine/job"
)

// While the worker holds jobs it looks them over every reviewEvery, and asks for
// cancellations every cancelPoll.
const (
	reviewEvery = 100 * time.Millisecond
	cancelPoll  = 400 * time.Millisecond
)

// Wake says that the worker holds jobs again. It does not block.
func (k *Keeper) Wake() { k.wake.Send() }

// keepLeases renews leases, stops jobs that were cancelled or lost, gives back those that
// have waited too long for a slot, and shows that the worker is alive.
func (k *Keeper) keepLeases(ctx context.Context) {
	c := k.renewer
	c.Limit = k.untilSilent
	renewAfter := k.Lease / 3
	tick := min(reviewEvery, renewAfter/2)
	beatAt, wasConnected := time.Now(), false

	for wait := tick; conn.Sleep(ctx, wait, k.wake); {
		c.Turn()
		now := time.Now()
		due, running, holding := k.Slots.Review(renewAfter)
		connected := k.connected.Load()
		if since := now.Sub(beatAt); len(due) > 0 || since >= renewAfter || holding && since >= cancelPoll || connected != wasConnected {
			if c.Call(ctx, func(ctx context.Context) error { return k.heartbeat(ctx, due, running, connected) }) == nil {
				beatAt, wasConnected = now, connected
			} else {
				if k.protectedAt.Since() > k.Lease {
					k.Slots.StopLapsed()
				}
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
func (k *Keeper) untilSilent(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for {
			select {
			case <-k.stalled:
			case <-time.After(d):
				cancel(context.DeadlineExceeded)
			case <-ctx.Done():
				return
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

// NoteStall is told each time the database says that a renewal still waits for a lock.
func (k *Keeper) NoteStall() {
	if k.protectedAt.Since() > k.Pools.AnswerTime() {
		k.Log.Warn().Msg("a lock on stint's tables holds up renewals; the leases last until it is released")
	}
	k.protectedAt.Mark()
	k.stalled.Send()
	k.renewer.Turn()
}

func (k *Keeper) heartbeat(ctx context.Context, due []*job.Attempt, running map[string]int, connected bool) error {
	text, err := json.Marshal(running)
	if err != nil {
		return err
	}
	p := db.HeartbeatParams{
		ID: k.WorkerID, LeaseSeconds: k.Lease.Seconds(), Connected: connected, Running: string(text),
		Ids: make([]int64, len(due)), Tokens: make([]int64, len(due)),
	}
	for i, a := range due {
		p.Ids[i], p.Tokens[i] = a.ID, a.Token
	}
	sentAt := time.Now()
	queries := db.New(k.Pools.Renewing)
	answer, err := queries.Heartbeat(ctx, p)
	if err != nil {
		return err
	}
	if len(answer.Skipped) > 0 {
		k.protectedAt.Mark()
	}
	k.Slots.Renewed(due, answer, sentAt)
	if answer.Registered {
		return nil
	}

	// Another worker took this one for dead, and removed its row.
	if err = k.register(ctx); err == nil {
		p.Ids, p.Tokens = []int64{}, []int64{}
		_, err = queries.Heartbeat(ctx, p)
	}
	return err
}
