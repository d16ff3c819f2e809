package execute

import (
	"slices"
	"time"

	"github.com/stintq/stint/internal/engine/job"
)

// A Statement is SQL with its arguments.
type Statement struct {
	SQL  string
	Args []any
}

// A LastStatement makes what the worker sends just before it commits a task's transaction, which began at the
// given time and has the id xid. The statement is the fence: it must raise unless [SameTx] holds and the
// attempts still have their leases.
type LastStatement func(t *Task, xid string, began time.Time) Statement

const (
	// SameTx is true unless the handler has ended the transaction whose id is $1. An empty id is for a
	// transaction that begins in the same round trip.
	SameTx = `($1::text OPERATOR(pg_catalog.=) '' OR $1::text OPERATOR(pg_catalog.=) pg_catalog.pg_current_xact_id()::text)`

	acknowledgeSQL = `SELECT stint._acknowledge($2::bigint, CASE WHEN ` + SameTx + ` THEN $3::bigint END, $4::text, $5::bigint, $6::text::jsonb)`

	acknowledgeBatchSQL = `SELECT stint._acknowledge_many($2::bigint[], CASE WHEN ` + SameTx +
		` THEN $3::bigint[] END, $4::text, $5::bigint[], nullif($6::text, '')::jsonb, true)`
)

// Acknowledge is the usual [LastStatement]: the jobs have succeeded.
func Acknowledge(t *Task, xid string, began time.Time) Statement {
	if len(t.Attempts) == 1 {
		return Statement{acknowledgeSQL, AcknowledgeArgs(t, xid, began)}
	}
	endings := make([]job.Ending, len(t.Attempts))
	for i, a := range t.Attempts {
		endings[i] = job.Ending{Attempt: a, Result: a.Result, StartedAt: t.startedAt}
	}
	slices.SortFunc(endings, job.CompareIDs)
	return Statement{acknowledgeBatchSQL, append([]any{xid}, job.AcknowledgeManyArgs(endings, t.executor.WorkerName, began)...)}
}

// AcknowledgeArgs are xid, and then the arguments of stint._acknowledge for a task of one job.
func AcknowledgeArgs(t *Task, xid string, began time.Time) []any {
	a := t.Attempts[0]
	var result any
	if a.Result != "" {
		result = a.Result
	}
	return []any{xid, a.ID, a.Token, t.executor.WorkerName, began.Sub(t.startedAt).Microseconds(), result}
}
