// Package check judges a run of the fault harness. It imports nothing of stint's: it knows only what
// producers were told, what the provider saw, and what the public relations and the ledger hold.
package check

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
)

// Outcome is what a producer knows of one of its transactions.
type Outcome string

// A transaction is InDoubt if COMMIT was sent and no success came back.
const (
	Committed  Outcome = "committed"
	RolledBack Outcome = "rolled back"
	InDoubt    Outcome = "in doubt"
)

// A Receipt is a producer's record of one transaction, which wrote the row Order and enqueued the
// numbers from First on. With idempotency keys, several transactions may enqueue the same numbers.
type Receipt struct {
	Order   int64
	First   int64
	IDs     []int64
	Outcome Outcome
	// Key is a unique or debounce key, with which the job may have been folded into an earlier one.
	Key string
}

// A Send is a call that the provider acted on.
type Send struct {
	JobID       int64
	OutboundKey string
	Flagged     bool
}

// A Job is a row of stint.all_jobs.
type Job struct {
	ID                   int64
	Queue, State, Reason string
	// Number is unique among producers' jobs. A follow-up has the negative of its parent's, and a tick 0.
	Number int64
	// Doomed jobs fail for good, Hooked ones write the ledger in OnSuccess, and a Parent enqueues a follow-up.
	Doomed, Hooked, Parent bool
	OrderingKey, Tenant    string
	Tick                   int64 // Unix seconds
	Crashes                int
	// Charged is the error of an attempt that was used up by something other than the handler's plan
	// or its own statement meeting a full disk.
	Charged string

	Fickle  bool      // a bulk cancel may take it
	Key     string    // its unique or debounce key
	After   []int64   // the jobs that it waits for
	Expires time.Time // zero if it never does
	Flow    int64     // the flow of which it is a child or an undo job; it then has no Number
}

// A Mark is a row of the trail, which a flow's steps and their undo jobs write.
type Mark struct {
	Flow int64
	Step string
}

// An Effect is a row of the ledger, with the database's time at the start and end of its handler.
type Effect struct {
	JobID      int64
	Start, End time.Time
}

// Rules are what a queue promises.
type Rules struct {
	AtLeastOnce, AtMostOnce bool // neither means transactional
	MaxRunning, PerTenant   int
	// At most Burst + Rate × seconds jobs start in any span of time.
	Rate, Burst float64
	Debounced   bool
	// Steps are those of a flow, in order. Each has an undo, which leaves the mark "undo STEP".
	Steps []string
}

// History is all that is known of a run, once no job is left to do.
type History struct {
	Rules    map[string]Rules
	Receipts []Receipt
	Sends    []Send
	Orders   []int64
	Jobs     []Job
	Effects  []Effect
	Trail    []Mark // oldest first
	// Distributed says that the ledger is on other servers, whose outage is an error of the handler's own statement.
	Distributed bool
}

const jobsSQL = `
SELECT id, queue, state, coalesce(reason, ''), coalesce((payload ->> 'n')::bigint, 0),
       payload ? 'doomed', payload ? 'hooked', payload ? 'parent', coalesce(ordering_key, ''), coalesce(tenant, ''),
       coalesce(extract(epoch FROM (metadata ->> 'tick')::timestamptz)::bigint, 0), crashes,
       coalesce((SELECT min(e ->> 'error') FROM jsonb_array_elements(errors) AS e
                 WHERE e ->> 'kind' NOT IN ('crash', 'restart', 'stop', 'unrecorded') AND e ->> 'error' !~ $1), ''),
       payload ? 'fickle', coalesce(payload ->> 'key', ''), coalesce(payload -> 'after', '[]'),
       coalesce(payload ->> 'expires', '0001-01-01Z')::timestamptz, coalesce((payload ->> 'flow')::bigint, 0)
FROM stint.all_jobs ORDER BY id`

// Load reads the database's part of the history.
func (h *History) Load(ctx context.Context, conn *pgx.Conn) error {
	excused := `as planned|^(?!commit).*SQLSTATE 53100`
	if h.Distributed {
		excused += `|SQLSTATE (08006|57P0[123])|on at least one active node|closed the connection unexpectedly|connection marked as essential`
	}
	var errs [4]error
	rows, _ := conn.Query(ctx, `SELECT id FROM orders`)
	h.Orders, errs[0] = pgx.CollectRows(rows, pgx.RowTo[int64])
	rows, _ = conn.Query(ctx, jobsSQL, excused)
	h.Jobs, errs[1] = pgx.CollectRows(rows, pgx.RowToStructByPos[Job])
	rows, _ = conn.Query(ctx, `SELECT job_id, started_at, ended_at FROM ledger`)
	h.Effects, errs[2] = pgx.CollectRows(rows, pgx.RowToStructByPos[Effect])
	rows, _ = conn.Query(ctx, `SELECT flow_id, step FROM trail ORDER BY at`)
	h.Trail, errs[3] = pgx.CollectRows(rows, pgx.RowToStructByPos[Mark])
	return errors.Join(errs[:]...)
}
