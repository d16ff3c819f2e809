package worker

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

func sqlState(err error) string {
	// Other database/sql drivers' errors have this method too.
	if coded, ok := errors.AsType[interface {
		error
		SQLState() string
	}](err); ok {
		return coded.SQLState()
	}
	return ""
}

const (
	stateDiskFull           = "53100"
	stateLeaseLost          = "ST410"
	stateLockTimeout        = "55P03"
	stateReadOnly           = "25006"
	stateTooManyConnections = "53300"
	// stateStalled is that of the notices that stint._heartbeat sends while it waits for a lock.
	stateStalled = "ST102"
)

const writableSQL = `SELECT pg_catalog.current_setting('transaction_read_only')`

var errReadOnly = errors.New("the connection is to a read-only server")

// checkWritable is a ping that also fails on a connection that a failover has left on a standby.
func checkWritable(ctx context.Context, conn *pgx.Conn) error {
	results, err := conn.PgConn().Exec(ctx, writableSQL).ReadAll()
	if err == nil && string(results[0].Rows[0][0]) == "on" {
		return errReadOnly
	}
	return err
}

// unreachable reports whether err, from one of the worker's own statements, shows that
// the connection or the server has gone, rather than that the statement was refused.
func unreachable(err error) bool {
	state := sqlState(err)
	return state == "" || state == stateReadOnly || strings.HasPrefix(state, "08") || strings.HasPrefix(state, "57P")
}

// rejectsData reports whether err may be about one of the rows in a statement, so that it could
// succeed for the others: bad data, a constraint, a limit on size, corruption, or a RAISE.
func rejectsData(err error) bool {
	state := sqlState(err)
	return len(state) == 5 && slices.Contains([]string{"22", "23", "54", "XX", "P0", "ST"}, state[:2])
}
