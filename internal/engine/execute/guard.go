package execute

import (
	"errors"
	"strconv"
	"strings"

	"github.com/stintq/stint/internal/engine/job"
)

// The worker reads the SQL that a handler sends through its pgx.Tx, and refuses what would end the
// transaction. It cannot read what goes through a *sql.Tx or a bare *pgx.Conn, so there the server refuses.

const (
	commitRefusal = "COMMIT is refused: the worker commits this transaction when the handler returns nil"

	// readOnlyAfterSQL makes writes fail once the open transaction has ended, as by a raw ROLLBACK.
	// The setting must commit to outlive that, so it is not for a session that a pooler may hand on.
	readOnlyAfterSQL = `SET default_transaction_read_only = on`
	chainSQL         = `COMMIT AND CHAIN`
)

var (
	errOwnCommit   = errors.New("the worker commits this transaction, together with the job's acknowledgement; return nil instead")
	errOwnRollback = errors.New("the handler ended its transaction, which rolled it back, and returned nil; " +
		"leave the commit to the worker, and to roll back return an error instead")
	errEscaped = errors.New("the handler ended the worker's transaction, so its effect may have committed with no acknowledgement")
)

// guardSQL makes COMMIT and PREPARE TRANSACTION fail and roll back until the cursor is closed: a commit
// runs the query of each cursor WITH HOLD, and this one raises. Any role may run it, in any database.
func guardSQL(n int) string {
	return `DECLARE stint_guard_` + strconv.Itoa(n) + ` CURSOR WITH HOLD FOR SELECT pg_catalog.current_setting('` + commitRefusal + `')`
}

// stoppedByGuard reports whether a handler gave up at the error of a refused COMMIT.
func stoppedByGuard(f job.Failure) bool {
	return f.Err != nil && strings.Contains(f.Err.Error(), commitRefusal)
}
