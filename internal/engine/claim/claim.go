package claim

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/stintq/stint/internal/engine/conn"
	"github.com/stintq/stint/internal/engine/job"
	"github.com/stintq/stint/internal/schema"
)

// Rows are read by hand here: this is the hottest loop that the worker has.
const claimSQL = `SELECT id, queue, payload::text, run_at, created_at, idempotency_key, details::text
FROM stint._claim($1::bigint, $2::bigint, $3::double precision, $4::integer, $5::integer, $6::boolean, $7::text::jsonb, $8::integer)`

// flushedClaimSQL is a claim whose leases reach the disk even if they are transactional. Otherwise a job that
// crashes the server at once would take its own lease with it, and never be charged.
const flushedClaimSQL = claimSQL + `
WHERE pg_catalog.current_setting('synchronous_commit') <> 'off' OR pg_catalog.set_config('synchronous_commit', 'local', true) = 'local'`

const claimPlainSQL = `SELECT id, payload::text, run_at, created_at, coalesce(idempotency_key, '')
FROM stint._claim_plain($1::bigint, $2::bigint, $3::double precision, $4::text, $5::text::"char",
	$6::timestamptz, $7::bigint, $8::integer, $9::integer, $10::integer)`

// A request is what stint._claim is asked for one queue.
type request struct {
	Queue     string  `json:"queue"`
	Guarantee string  `json:"guarantee"`
	Want      int     `json:"want"`
	Slots     int     `json:"slots"`
	Lanes     []*lane `json:"lanes"`
	Delegates bool    `json:"delegates,omitzero"`
	Run       int     `json:"run,omitzero"`
}

// A laneReport is what stint._claim says of a lane that it tried.
type laneReport struct {
	lane
	Queue string `json:"queue"`
	More  bool   `json:"more"`
	// Wait is for how many seconds a limit or a pause holds the queue back.
	Wait float64 `json:"wait"`
	// Held is the same for the rules of the lane's tenants. Counted says that they count the jobs leased.
	Held    float64 `json:"held"`
	Counted bool    `json:"counted"`
	// Group is the queue's limit group, and Joined whether there was room for it on the group's waiting list.
	// That is nil if it did not need any.
	Group  string `json:"group"`
	Joined *bool  `json:"joined"`
	// NoPrefetch: the queue is limited or has jobs that crashed, so its jobs are claimed only for free slots.
	NoPrefetch bool `json:"careful"`
	// NeedsSweep: a job was unparked behind the cursors. Such a report is of no lane.
	NeedsSweep bool `json:"stray"`
}

// claim leases jobs and hands them to the slots. announced says that a notification has just named a queue.
func (c *Claimer) claim(ctx context.Context, demand job.Demand, announced bool) (err error) {
	lease := job.Info{Token: conn.NewToken(), ClaimedAt: time.Now()}
	defer func() {
		clear(c.claimed)
		c.claimed = c.claimed[:0]
		if conn.InDoubt(err) {
			c.unanswered = append(c.unanswered, lease.Token)
		}
	}()

	c.streaming = c.streaming && time.Since(c.admittedAt) < 2*maxGather
	if !c.streaming && len(demand.Queues) == 1 && !c.afterOutage() {
		if err := c.fetchPlain(ctx, lease, demand); err != nil {
			return err
		} else if len(c.claimed) > 0 {
			c.admit(map[*job.Queue]bool{c.claimed[0].Queue: false})
			return nil
		}
	}
	reports, dbNow, err := c.fetch(ctx, lease, demand)
	if err != nil {
		return err
	}

	now := time.Now()
	c.OnClock(dbNow, lease.ClaimedAt)
	counted := map[string]bool{}
	for _, n := range reports {
		counted[n.Queue] = counted[n.Queue] || n.Counted
	}
	for i := range c.claimed {
		c.claimed[i].SetStartBy(dbNow)
		c.claimed[i].Counted = counted[c.claimed[i].Queue.Name]
	}
	noPrefetch, more := c.moveCursors(reports, dbNow, now)
	c.admit(noPrefetch)

	if len(c.claimed) == 0 && !more && c.poller.interval == firstPoll {
		// What was announced may be in a lane that we do not know, or behind a cursor.
		c.poller.missed(now, announced)
	}
	gather := min(time.Duration(demand.Pace*float64(gatherPerJob)), maxGather)
	switch {
	case c.streaming && !more && gather > time.Millisecond && !onlyLimited(reports):
		c.restUntil = now.Add(gather)
	case len(c.claimed) == 0 && more:
		// Jobs were parked, or another claim was in the way.
		c.restUntil = now.Add(now.Sub(lease.ClaimedAt) / 4)
	case more:
		c.restUntil = now.Add(demand.Patience)
	}
	return nil
}

// afterOutage reports whether the server may have crashed of late, and so whether claims are flushed.
func (c *Claimer) afterOutage() bool { return c.Pools.SinceOutage() < time.Minute }

func (c *Claimer) admit(noPrefetch map[*job.Queue]bool) {
	if len(c.claimed) > 0 {
		// Waiting gathers nothing from a line or a chain, whose next job is not due until this one ends.
		c.streaming = len(c.claimed) > 1 && c.claimed[0].OrderingKey == "" && !c.claimed[0].Linked
		c.admittedAt = time.Now()
		c.poller.restart(c.admittedAt)
	}
	c.Slots.Admit(c.claimed, noPrefetch)
}

// onlyLimited reports whether a claim tried only limited queues. Its coming up short then says
// nothing of the worker's other queues, which a rest would keep waiting.
func onlyLimited(reports []laneReport) bool {
	return !slices.ContainsFunc(reports, func(n laneReport) bool { return !n.NoPrefetch && !n.Counted && n.Wait == 0 })
}

// moveCursors returns each tried queue's NoPrefetch, and whether any lane has more to claim.
func (c *Claimer) moveCursors(reports []laneReport, dbNow, now time.Time) (noPrefetch map[*job.Queue]bool, more bool) {
	noPrefetch = make(map[*job.Queue]bool, len(reports))
	for _, n := range reports {
		q := c.byName[n.Queue]
		if n.NeedsSweep {
			c.poller.sweepBy(now)
			continue
		}
		q.paused = n.Wait > 0 && !n.NoPrefetch
		q.group, q.triedAt = n.Group, now
		switch c.turn++; {
		case n.Group == "" || n.Wait == 0 || q.paused:
			q.turn = c.turn
		case n.Joined == nil:
		case !*n.Joined: // It may have lost its place, and must not keep those that have one from asking.
			q.turn = max(q.turn, 0)
		default: // The queues on the list must ask first, and in its order.
			q.turn = math.MinInt64 + c.turn
		}
		noPrefetch[q.Queue] = noPrefetch[q.Queue] || n.NoPrefetch
		more = more || n.More

		l := q.lanes.get(n.Lane)
		l.moveTo(n.RunAt, n.ID, dbNow)
		l.Tenant, l.due = n.Tenant, n.More || n.Wait > 0 || n.Held > 0
		l.heldUntil = now.Add(time.Duration(n.Held * float64(time.Second)))
		if n.Wait > 0 {
			q.notBefore = now.Add(time.Duration(min(n.Wait, slowPoll.Seconds()) * float64(time.Second)))
		}
		q.plain = q.plain && !n.NoPrefetch
	}
	return noPrefetch, more
}

// fetch appends to c.claimed a copy of lease for each job that stint._claim returns.
func (c *Claimer) fetch(ctx context.Context, lease job.Info, d job.Demand) (reports []laneReport, dbNow time.Time, err error) {
	requests := make([]request, len(d.Queues))
	for i, want := range d.Queues {
		q := c.byName[want.Queue.Name]
		requests[i] = request{q.Name, q.Guarantee.Code(), want.Want, want.Slots, q.lanes.toClaim(lease.ClaimedAt), q.Delegates(), 0}
		if q.InOrder {
			requests[i].Run = q.BatchSize
		}
	}
	text, err := json.Marshal(requests)
	if err != nil {
		return nil, dbNow, err
	}
	sql := claimSQL
	if c.afterOutage() {
		sql = flushedClaimSQL
	}
	rows, err := c.Pools.Claiming.Query(ctx, sql,
		c.WorkerID, lease.Token, c.Lease.Seconds(), d.Budget, d.ByteBudget, d.TakeSuspect, string(text), schema.Version)
	if err != nil {
		return nil, dbNow, err
	}
	defer rows.Close()

	var id pgtype.Int8
	var runAt, createdAt pgtype.Timestamptz
	dest := []any{&id, nil, nil, &runAt, &createdAt, nil, nil}
	for rows.Next() {
		if err := rows.Scan(dest...); err != nil {
			return nil, dbNow, err
		}
		// Text reads the same in both of the protocol's formats.
		raw := rows.RawValues()
		if id.Int64 == 0 { // This row is no job. It has the database's time, and the reports.
			dbNow, err = runAt.Time, json.Unmarshal(raw[6], &reports)
		} else {
			q := c.byName[string(raw[1])]
			j := c.addJob(lease, q)
			j.ID, j.Payload, j.IdempotencyKey = id.Int64, bytes.Clone(raw[2]), string(raw[5])
			j.RunAt, j.CreatedAt = runAt.Time, createdAt.Time
			q.plain, err = raw[6] == nil, j.ReadDetails(raw[6])
		}
		if err != nil {
			return nil, dbNow, fmt.Errorf("read a claim: %w", err)
		}
	}
	return reports, dbNow, rows.Err()
}

// fetchPlain is a quicker fetch for one queue, tried only if stint._claim_plain will probably not decline.
// It leaves the cursor for the next look to move. If it brings no jobs, that says nothing of the lane.
func (c *Claimer) fetchPlain(ctx context.Context, lease job.Info, d job.Demand) error {
	q, want := c.byName[d.Queues[0].Queue.Name], d.Queues[0].Want
	due := q.lanes.toClaim(lease.ClaimedAt)
	if !q.plain || q.Delegates() || len(due) != 1 || due[0].Lane != 0 {
		return nil
	}
	if d.Queues[0].Slots == 0 {
		want = min(want, d.Budget)
	}
	rows, err := c.Pools.Claiming.Query(ctx, claimPlainSQL,
		c.WorkerID, lease.Token, c.Lease.Seconds(), q.Name, q.Guarantee.Code(), due[0].RunAt, due[0].ID, want, d.ByteBudget, schema.Version)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		j := c.addJob(lease, q)
		if err := rows.Scan(&j.ID, (*[]byte)(&j.Payload), &j.RunAt, &j.CreatedAt, &j.IdempotencyKey); err != nil {
			return err
		}
		_ = j.ReadDetails(nil) // With none to decode, it cannot fail.
	}
	if len(c.claimed) > 0 {
		due[0].due = len(c.claimed) == want
	}
	return rows.Err()
}

func (c *Claimer) addJob(lease job.Info, q *queue) *job.Info {
	lease.Queue = q.Queue
	c.claimed = append(c.claimed, lease)
	return &c.claimed[len(c.claimed)-1]
}
