package worker

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/stintq/stint/internal/schema"
)

// Rows are read by hand here: this is the hottest loop that the worker has.
const claimSQL = `SELECT id, queue, payload::text, run_at, created_at, idempotency_key, details::text
FROM stint._claim($1::bigint, $2::bigint, $3::double precision, $4::integer, $5::integer, $6::boolean, $7::text::jsonb, $8::integer)`

// flushedClaimSQL is a claim whose leases reach the disk even if they are transactional. Otherwise a job that
// crashes the server at once would take its own lease with it, and never be charged.
const flushedClaimSQL = claimSQL + `
WHERE pg_catalog.current_setting('synchronous_commit') <> 'off' OR pg_catalog.set_config('synchronous_commit', 'local', true) = 'local'`

// shaken reports whether the server may have crashed of late, and so whether claims are flushed.
func (c *claimer) shaken() bool { return c.calmFor() < time.Minute }

// An attempt is a job that this worker has leased.
type attempt struct {
	info    JobInfo
	run     *run
	queue   *queue
	token   int64
	crashes int
	// arrivedAt is when the claim's answer came.
	arrivedAt time.Time
	// rerun says that its batch was rolled back, and spared that this was for another job's cancellation.
	rerun, spared bool

	// Guarded by slots.mu.
	renewedAt time.Time // no later than when the lease last began
	task      *task     // set while a handler has it
	halt      cause     // why it must not start, or go on
	held      bool      // it is the one in slots.held
	ended     bool      // its outcome is on its way to the database
	endedSize int       // what it counts for in slots.endedBytes

	// Used by the goroutine that runs its handler.
	job       any
	result    string
	resultErr error
	hooks     []func(context.Context, pgx.Tx) error
}

// size is about how much memory the claim brought with the job.
func (a *attempt) size() int {
	return len(a.info.Payload) + len(a.info.Metadata) + len(a.info.LastCheckpoint)
}

// details are the parts of a job that most jobs do not have.
type details struct {
	Attempts          int              `json:"attempts"`
	Crashes           int              `json:"crashes"`
	Priority          int              `json:"priority"`
	PossibleDuplicate bool             `json:"possible_duplicate"`
	MaxAttempts       int              `json:"max_attempts"`
	CorrelationID     string           `json:"correlation_id"`
	Metadata          *json.RawMessage `json:"metadata"`
	OrderingKey       string           `json:"ordering_key"`
	Tenant            string           `json:"tenant"`
	DebounceKey       string           `json:"debounce_key"`
	Checkpoint        *json.RawMessage `json:"checkpoint"`
	OutboundKey       string           `json:"outbound_key"`
}

// A note is what stint._claim says of a lane that it tried.
type note struct {
	lane
	Queue   string  `json:"queue"`
	More    bool    `json:"more"`
	Wait    float64 `json:"wait"`
	Careful bool    `json:"careful"`
	Stray   bool    `json:"stray"`
}

func (c *claimer) claim(ctx context.Context, p plan) (err error) {
	token, sentAt := newToken(), time.Now()
	defer func() {
		if err != nil && !pgconn.SafeToRetry(err) && !is[*pgconn.ConnectError](err) && unreachable(err) {
			c.unanswered = token
		}
	}()

	if p.announced && !c.streaming && p.likelyPlain() && !c.shaken() {
		if claimed, err := c.fetchPlain(ctx, token, p); err != nil {
			return err
		} else if len(claimed) > 0 {
			c.admit(claimed, map[*queue]bool{claimed[0].queue: false}, sentAt)
			return nil
		}
	}
	claimed, notes, dbNow, err := c.fetch(ctx, token, p)
	if err != nil {
		return err
	}

	now := time.Now()
	c.noteClock(dbNow, sentAt)
	careful, more := c.follow(notes, dbNow, now)
	c.admit(claimed, careful, sentAt)

	if len(claimed) == 0 && !more && c.lookout.poll == firstPoll {
		// What was announced may be in a lane that we do not know, or behind a cursor.
		c.lookout.missed(now, p.announced)
	}
	if gather := min(time.Duration(c.pace*float64(gatherPerJob)), maxGather); c.streaming && !more && gather > time.Millisecond && !onlyLimited(notes) {
		c.restUntil = now.Add(gather)
	} else if len(claimed) == 0 && more {
		// Jobs were parked, or another claim was in the way.
		c.restUntil = now.Add(now.Sub(sentAt) / 4)
	}
	return nil
}

// admit hands a claim's jobs to the slots. careful has each queue that it tried.
func (c *claimer) admit(claimed []*attempt, careful map[*queue]bool, sentAt time.Time) {
	now := time.Now()
	for _, a := range claimed {
		a.renewedAt, a.arrivedAt = sentAt, now
	}
	if len(claimed) > 0 {
		// Waiting gathers nothing from a line, whose next job is not due until this one ends.
		c.streaming = len(claimed) > 1 && claimed[0].info.OrderingKey == ""
		c.lookout.stir(now)
	}
	c.slots.admit(claimed, careful)
}

// onlyLimited reports whether a claim tried only limited queues. Its coming up short then says
// nothing of the worker's other queues, which a rest would keep waiting.
func onlyLimited(notes []note) bool {
	return !slices.ContainsFunc(notes, func(n note) bool { return !n.Careful && n.Wait == 0 })
}

// follow moves the cursors. It returns, for each queue tried, whether it needs slots kept
// for it, and reports whether any lane has more to claim.
func (c *claimer) follow(notes []note, dbNow, now time.Time) (careful map[*queue]bool, more bool) {
	careful = make(map[*queue]bool, len(notes))
	for _, n := range notes {
		q := c.slots.byName[n.Queue]
		if n.Stray {
			c.lookout.mustSweep = true
			c.lookout.by(now)
			continue
		}
		c.turn++
		q.turn = c.turn
		careful[q] = careful[q] || n.Careful
		more = more || n.More

		l := q.lanes.get(n.Lane)
		l.moveTo(n.RunAt, n.ID, dbNow)
		l.Tenant, l.due = n.Tenant, n.More || n.Wait > 0
		if n.Wait > 0 {
			q.notBefore = now.Add(time.Duration(min(n.Wait, slowPoll.Seconds()) * float64(time.Second)))
		}
		q.paused = n.Wait > 0 && !n.Careful
		q.plain = q.plain && !n.Careful
	}
	return careful, more
}

func (c *claimer) fetch(ctx context.Context, token int64, p plan) (claimed []*attempt, notes []note, dbNow time.Time, err error) {
	requests, err := json.Marshal(p.requests)
	if err != nil {
		return nil, nil, dbNow, err
	}
	sql := claimSQL
	if c.shaken() {
		sql = flushedClaimSQL
	}
	rows, err := c.claiming.Query(ctx, sql, c.id, token, c.config.Lease.Seconds(), p.budget, p.byteBudget, p.takeSuspect, string(requests), schema.Version)
	if err != nil {
		return nil, nil, dbNow, err
	}
	defer rows.Close()

	var id pgtype.Int8
	var runAt, createdAt pgtype.Timestamptz
	dest := []any{&id, nil, nil, &runAt, &createdAt, nil, nil}
	for rows.Next() {
		if err := rows.Scan(dest...); err != nil {
			return nil, nil, dbNow, err
		}
		// Text reads the same in both of the protocol's formats.
		raw := rows.RawValues()
		if id.Int64 == 0 {
			dbNow, err = runAt.Time, json.Unmarshal(raw[6], &notes)
		} else {
			q := c.slots.byName[string(raw[1])]
			a := c.newAttempt(q, token)
			i := &a.info
			i.ID, i.Payload, i.RunAt, i.CreatedAt, i.IdempotencyKey = id.Int64, bytes.Clone(raw[2]), runAt.Time, createdAt.Time, string(raw[5])
			q.plain, err = raw[6] == nil, a.complete(raw[6])
			claimed = append(claimed, a)
		}
		if err != nil {
			return nil, nil, dbNow, fmt.Errorf("read a claim: %w", err)
		}
	}
	return claimed, notes, dbNow, rows.Err()
}

func (r *run) newAttempt(q *queue, token int64) *attempt {
	return &attempt{run: r, queue: q, token: token, info: JobInfo{Queue: q.queue, Attempt: 1, MaxAttempts: q.maxAttempts}}
}

// complete fills in the job's details, which may be nil, and what is derived from them.
func (a *attempt) complete(text []byte) error {
	i := &a.info
	if text != nil {
		var d details
		if err := json.Unmarshal(text, &d); err != nil {
			return err
		}
		a.crashes, i.Attempt, i.Priority, i.PossibleDuplicate = d.Crashes, d.Attempts+1, d.Priority, d.PossibleDuplicate
		i.CorrelationID, i.OrderingKey, i.Tenant, i.DebounceKey = d.CorrelationID, d.OrderingKey, d.Tenant, d.DebounceKey
		i.OutboundKey = d.OutboundKey
		if d.MaxAttempts > 0 {
			i.MaxAttempts = d.MaxAttempts
		}
		if d.Metadata != nil {
			i.Metadata = *d.Metadata
		}
		if d.Checkpoint != nil {
			i.LastCheckpoint = *d.Checkpoint
		}
	}
	if i.CorrelationID == "" {
		i.CorrelationID = strconv.FormatInt(i.ID, 10)
	}
	if i.OutboundKey == "" {
		i.OutboundKey = outboundKey(i)
	}
	return nil
}
