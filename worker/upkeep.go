package worker

import (
	"context"
	"errors"
	"time"

	"github.com/stintq/stint/jobs"
)

const (
	rescueEvery = time.Second
	pruneEvery  = 10 * time.Second
	pruneBatch  = 1000
)

// upkeep does the chores that any worker may do: there is no leader.
func (r *run) upkeep() {
	rescuer := &caller{run: r, doing: "rescue jobs"}
	pruner := &caller{run: r, doing: "remove old jobs"}
	reporter := &caller{run: r, doing: "record statistics"}
	sentry := &sentry{caller: caller{run: r, doing: "look for silent connections"}}
	var rescueAt, pruneAt, reportAt time.Time
	for {
		if now := time.Now(); !now.Before(rescueAt) {
			rescueAt = now.Add(min(rescueEvery, r.config.Lease/2))
			sentry.look()
			// After an outage every lease looks lost. Their holders get one lease's time to come back.
			if r.calmFor() <= r.config.Lease || rescuer.call(r.alive, r.rescue) != nil {
				r.scheduler.wake.send() // With no word of the next tick, it must look for itself.
			}
		}
		if now := time.Now(); !now.Before(pruneAt) {
			pruneAt = now.Add(pruneEvery)
			_ = pruner.call(r.alive, func(ctx context.Context) error {
				pruned, err := r.queries.Prune(ctx, pruneBatch)
				// With more to do it takes up to half the time, so that it keeps up with any workload.
				if pruned >= pruneBatch {
					pruneAt = time.Now().Add(time.Since(now))
				}
				return err
			})
		}
		if now := time.Now(); !now.Before(reportAt) {
			reportAt = now.Add(statisticsEvery)
			_ = reporter.call(r.alive, r.flushStatistics)
		}
		if !sleep(r.alive, time.Until(earliest(rescueAt, pruneAt)), nil) {
			return
		}
	}
}

// calmFor is how long it has been since the database was last out of this worker's reach.
func (r *run) calmFor() time.Duration {
	return r.troubledAt.since()
}

func (r *run) rescue(ctx context.Context) error {
	rescued, err := r.queries.Rescue(ctx, r.id)
	if len(rescued) > 0 {
		r.scheduler.expect(rescued[0].UntilTick)
		if rescued[0].ID == 0 {
			return nil
		}
	}
	for _, row := range rescued {
		event := Event{Kind: EventRescued, Err: errors.New("worker " + row.Worker + " lost its lease"), Job: &JobInfo{
			ID: row.ID, Queue: row.Queue, Attempt: int(row.Attempt), CorrelationID: row.CorrelationID,
		}}
		r.countRescue(event.Job, row.Answer)
		r.report(event)
		switch row.Answer {
		case "dead":
			event.Kind, event.Reason = EventDead, jobs.Reason(row.Reason)
			r.report(event)
		case "cancelled":
			event.Kind = EventCancelled
			r.report(event)
		}
	}
	if len(rescued) > 0 {
		r.news.sweep()
	}
	return err
}
