package conn

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// SQLState is the code of the server's error in err, or empty.
func SQLState(err error) string {
	// Other database/sql drivers' errors have this method too.
	if coded, ok := errors.AsType[interface {
		error
		SQLState() string
	}](err); ok {
		return coded.SQLState()
	}
	return ""
}

// The codes that the engine acts on.
const (
	StateDeadlock           = "40P01"
	StateSerialization      = "40001"
	StateDiskFull           = "53100"
	StateInvalid            = "ST400"
	StateLeaseLost          = "ST410"
	StateLockTimeout        = "55P03"
	StateReadOnly           = "25006"
	StateTooManyConnections = "53300"
	// stateStalled is that of the notices that stint._heartbeat sends while it waits for a lock.
	stateStalled = "ST102"
)

// WritableSQL answers "on" where nothing can be written.
const WritableSQL = `SELECT pg_catalog.current_setting('transaction_read_only')`

// ErrReadOnly is the error for that answer.
var ErrReadOnly = errors.New("the connection is to a read-only server")

// CheckWritable is a ping that also fails on a connection that a failover has left on a standby.
func CheckWritable(ctx context.Context, conn *pgx.Conn) error {
	results, err := conn.PgConn().Exec(ctx, WritableSQL).ReadAll()
	if err == nil && string(results[0].Rows[0][0]) == "on" {
		return ErrReadOnly
	}
	return err
}

// Unreachable reports whether err, from one of the worker's own statements, shows that
// the connection or the server has gone, rather than that the statement was refused.
func Unreachable(err error) bool {
	state := SQLState(err)
	return state == "" || state == StateReadOnly || strings.HasPrefix(state, "08") || strings.HasPrefix(state, "57P")
}

// InDoubt reports whether a statement that failed with err may have committed all the same.
func InDoubt(err error) bool {
	_, neverSent := errors.AsType[*pgconn.ConnectError](err)
	return err != nil && !neverSent && !pgconn.SafeToRetry(err) && Unreachable(err)
}

// RejectsData reports whether err may be about one of the rows in a statement, so that it could
// succeed for the others: bad data, a constraint, a limit on size, corruption, or a RAISE.
func RejectsData(err error) bool {
	state := SQLState(err)
	return len(state) == 5 && slices.Contains([]string{"22", "23", "54", "XX", "P0", "ST"}, state[:2])
}
