package execute

import (
	"cmp"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/stintq/stint/internal/engine/conn"
	"github.com/stintq/stint/internal/engine/job"
)

// isolation is the level of the task's transaction. OnSuccess functions of an outside handler have the usual one.
func (t *Task) isolation() sql.IsolationLevel {
	if t.queue.Isolation == 0 {
		return sql.LevelReadCommitted
	}
	return t.queue.Isolation
}

func (t *Task) beginSQL() string {
	return `BEGIN ISOLATION LEVEL ` + strings.ToUpper(t.isolation().String())
}

// holdSQL is what a transaction above READ COMMITTED runs before its handler, or empty for any other.
func (t *Task) holdSQL() string {
	if t.queue.Isolation == 0 || t.executor.Unstored {
		return ""
	}
	var ids, tokens []string
	for _, a := range slices.SortedFunc(slices.Values(t.Attempts), func(a, b *job.Attempt) int { return cmp.Compare(a.ID, b.ID) }) {
		ids, tokens = append(ids, strconv.FormatInt(a.ID, 10)), append(tokens, strconv.FormatInt(a.Token, 10))
	}
	return fmt.Sprintf(`SELECT stint._hold_leases('{%s}', '{%s}')`, strings.Join(ids, ","), strings.Join(tokens, ","))
}

// holdFailure reads an error from before the handler was called, which is no fault of the job's. A renewal may
// have come between the transaction's snapshot and its lock.
func holdFailure(err error) job.Failure {
	if conn.SQLState(err) == conn.StateLeaseLost {
		return job.Fail(job.CauseCrash, job.ErrLeaseLost)
	}
	return job.Fail(job.CauseUnstarted, err)
}
