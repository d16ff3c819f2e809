package execute

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/stintq/stint/internal/engine/conn"
	"github.com/stintq/stint/internal/engine/job"
)

// A beginning is how BEGIN and the baseline's setUpSQL are sent.
type beginning int

const (
	withFirstStatement beginning = iota
	inOwnBatch
	oneByOne
)

// beginningFor picks the way with the fewest round trips that suits config.
func beginningFor(config *pgx.ConnConfig) beginning {
	switch {
	case conn.TracesOnlyQueries(config):
		return oneByOne
	case config.Tracer != nil: // It should see and time the handler's first statement as it does the rest.
		return inOwnBatch
	case config.DefaultQueryExecMode == pgx.QueryExecModeSimpleProtocol:
		return inOwnBatch
	}
	return withFirstStatement
}

// jobTx is the pgx.Tx that handlers get. It cannot be committed, and it sends BEGIN along
// with the handler's first statement, which saves one round trip in three.
type jobTx struct {
	// handOff is set once one has been sent, or is about to be.
	handOff *job.HandOff

	// Tx is made on demand, for what only pgx's own transaction can do.
	pgx.Tx
	borrowed
	// ctx is the handler's, for the methods that take none.
	ctx       context.Context
	task      *Task
	beginning beginning
	done      atomic.Bool

	// xid is the transaction's id, once it has begun.
	xid      string
	beganAt  time.Time
	beginErr error

	// inheriting is the job, of several, whose handler has yet to send a statement.
	inheriting *job.Attempt

	// risk is that of all the handler's SQL so far.
	risk risk
	// doomed is set once the handler has tried to end the transaction.
	doomed error
	// exposed: the handler has the bare connection. guards counts the cursors of guardSQL declared for it.
	exposed, guarded bool
	guards           int

	inSavepoint, escaped, commitSent bool
	commitErr                        error
}

// beginWith begins the transaction. The statements go in the same round trip, and the results
// are returned with theirs next. They are nil if the statements have yet to be sent.
func (tx *jobTx) beginWith(ctx context.Context, statements ...*pgx.QueuedQuery) (pgx.BatchResults, error) {
	results, err := tx.sendBegin(ctx, statements)
	tx.lostHandOff(err)
	switch {
	case err == nil || ctx.Err() != nil || tx.ctx.Err() != nil:
	case tx.conn.IsClosed() && !tx.checked && !cannotEncode(err):
		// The connection died in the pool, as by idle_session_timeout, which is no fault of the job's.
		// If the first one got as far as committing after all, the fence stops the second.
		tx.giveBack(tx.task)
		if err = tx.borrow(ctx, tx.task, true); err == nil {
			return tx.beginWith(ctx, statements...)
		}
	case len(statements) > 0 && outOfTx(tx.conn):
		// The statement could not be prepared or its arguments encoded, so nothing ran. Sent on
		// its own it fails just as it would in any transaction.
		return tx.beginWith(ctx)
	}
	tx.beginErr = err
	return results, err
}

func (tx *jobTx) sendBegin(ctx context.Context, statements []*pgx.QueuedQuery) (_ pgx.BatchResults, err error) {
	tx.beganAt = time.Now()
	// A batch's text is parsed before any of it runs, so another encoding must be changed first.
	if tx.beginning == oneByOne || !speaksUTF8(tx.conn) || tx.inSavepoint || tx.task.queue.Isolation != 0 {
		if _, err = tx.conn.Exec(ctx, tx.task.beginSQL()+`; `+utf8SQL); err == nil {
			err = tx.conn.QueryRow(ctx, tx.baseline.setUpSQL, tx.baseline.setUpArgs(tx.task)...).Scan(&tx.xid, nil)
		}
		if hold := tx.task.holdSQL(); err == nil && hold != "" {
			_, err = tx.conn.Exec(ctx, hold)
		}
		if err == nil && tx.inSavepoint {
			_, err = tx.conn.Exec(ctx, savepointSQL)
		}
		return nil, err
	}
	if tx.beginning == inOwnBatch {
		statements = nil
	}
	batch := &pgx.Batch{QueuedQueries: make([]*pgx.QueuedQuery, 0, 2+len(statements))}
	batch.Queue(conn.BeginSQL)
	batch.Queue(tx.baseline.setUpSQL, tx.baseline.setUpArgs(tx.task)...)
	for _, s := range statements {
		batch.Queue(s.SQL, s.Arguments...).Fn = s.Fn // A copy, since pgx ties what it sends to the connection.
	}
	results := tx.conn.SendBatch(ctx, batch)
	_, _ = results.Exec() // Its error is also the next result's.
	if err = results.QueryRow().Scan(&tx.xid, nil); err == nil && len(statements) > 0 {
		return results, nil
	}
	if closeErr := results.Close(); err == nil {
		err = closeErr
	}
	return nil, err
}

// lostHandOff takes the error of a round trip that had the whole transaction in it, COMMIT too.
func (tx *jobTx) lostHandOff(err error) {
	if tx.handOff != nil && err != nil {
		tx.handOff.End(err)
	}
}

func speaksUTF8(conn *pgx.Conn) bool {
	return conn.PgConn().ParameterStatus("client_encoding") == "UTF8"
}

// admit notes what sql may do, and refuses it if it would end the transaction, or if that has ended.
func (tx *jobTx) admit(sql string) error {
	switch {
	case tx.done.Load() || tx.doomed != nil:
		return pgx.ErrTxClosed
	case tx.beginErr != nil:
		return tx.beginErr
	}
	tx.risk |= riskOf(sql)
	switch {
	case tx.risk&commits != 0:
		tx.doomed = errOwnCommit
	case tx.risk&rollsBack != 0:
		tx.doomed = errOwnRollback
	}
	return tx.doomed
}

// prepare readies the transaction for a statement, which it may have sent already, as for beginWith.
func (tx *jobTx) prepare(ctx context.Context, sql string, args []any) (pgx.BatchResults, error) {
	if err := tx.admit(sql); err != nil {
		return nil, err
	}
	if tx.xid == "" {
		if statement := batchable(sql, args); statement != nil && tx.inheriting == nil {
			return tx.beginWith(ctx, statement)
		}
		if _, err := tx.beginWith(ctx); err != nil || tx.inheriting == nil {
			return nil, err
		}
	}
	if tx.escaped = tx.escaped || outOfTx(tx.conn); tx.escaped {
		return nil, errEscaped
	}
	if err := tx.guard(ctx); err != nil || tx.inheriting == nil {
		return nil, err
	}
	return tx.inherit(ctx, batchable(sql, args))
}

// batchable returns nil for a statement that must be sent on its own.
func batchable(sql string, args []any) *pgx.QueuedQuery {
	if len(args) == 0 { // With no arguments, sql may be several statements.
		return nil
	}
	switch args[0].(type) {
	case pgx.QueryExecMode, pgx.QueryResultFormats, pgx.QueryResultFormatsByOID:
		return nil
	}
	return &pgx.QueuedQuery{SQL: sql, Arguments: args}
}

// guard has the server refuse a COMMIT, if the handler has the bare connection. While results are
// unread, or after a failed statement, that is left for the next call.
func (tx *jobTx) guard(ctx context.Context) error {
	if !tx.exposed || tx.guarded || tx.conn.PgConn().IsBusy() || tx.conn.PgConn().TxStatus() != 'T' {
		return nil
	}
	tx.guards++
	_, err := tx.conn.Exec(ctx, guardSQL(tx.guards))
	tx.guarded = err == nil
	return err
}

// outOfTx reports whether conn is known to be in no transaction. While results are unread, its
// status is still the one from before they were asked for.
func outOfTx(conn *pgx.Conn) bool {
	return !conn.IsClosed() && !conn.PgConn().IsBusy() && conn.PgConn().TxStatus() == 'I'
}

// begin is prepare for a statement that the caller sends itself.
func (tx *jobTx) begin(ctx context.Context, sql string) error {
	_, err := tx.prepare(ctx, sql, nil)
	return err
}

func (tx *jobTx) beginBatch(ctx context.Context, batch *pgx.Batch) error {
	for _, query := range batch.QueuedQueries {
		if err := tx.admit(query.SQL); err != nil {
			return err
		}
	}
	return tx.begin(ctx, "")
}

func (tx *jobTx) Exec(ctx context.Context, sql string, args ...any) (tag pgconn.CommandTag, err error) {
	results, err := tx.prepare(ctx, sql, args)
	switch {
	case err != nil:
	case results != nil:
		tag, _ = results.Exec()
		err = results.Close()
	default:
		tag, err = tx.conn.Exec(ctx, sql, args...)
		// Noted now, in case the connection is gone by the time the handler returns.
		tx.escaped = err == nil && tx.conn.PgConn().TxStatus() == 'I'
	}
	return tag, err
}

func (tx *jobTx) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	results, err := tx.prepare(ctx, sql, args)
	if err == nil && results == nil {
		return tx.conn.QueryRow(ctx, sql, args...)
	}
	return conn.RowFunc(func(dest ...any) error {
		if err != nil {
			return err
		}
		err := results.QueryRow().Scan(dest...)
		if closeErr := results.Close(); err == nil {
			return closeErr
		}
		return err
	})
}

func (tx *jobTx) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	if err := tx.begin(ctx, sql); err != nil {
		return failedRows{err: err}, err
	}
	return tx.conn.Query(ctx, sql, args...)
}

func (tx *jobTx) SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults {
	if err := tx.beginBatch(ctx, batch); err != nil {
		return failedBatch{err: err}
	}
	return tx.conn.SendBatch(ctx, batch)
}

func (tx *jobTx) CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, rows pgx.CopyFromSource) (int64, error) {
	if err := tx.begin(ctx, ""); err != nil {
		return 0, err
	}
	return tx.conn.CopyFrom(ctx, table, columns, rows)
}

func (tx *jobTx) Prepare(ctx context.Context, name, sql string) (*pgconn.StatementDescription, error) {
	if err := tx.begin(ctx, sql); err != nil {
		return nil, err
	}
	return tx.conn.Prepare(ctx, name, sql)
}

// Conn begins first, or what is done on the connection would commit by itself.
func (tx *jobTx) Conn() *pgx.Conn {
	if tx.done.Load() {
		return tx.conn
	}
	tx.exposed = true
	tx.risk |= altersSession
	_ = tx.begin(tx.ctx, "") // What matters is whether there is a transaction now.
	if tx.xid == "" || tx.guard(tx.ctx) != nil {
		conn.CloseConn(tx.conn)
	}
	return tx.conn
}

// adopt wraps the open transaction in one of pgx's.
func (tx *jobTx) adopt(ctx context.Context) (err error) {
	if err = tx.begin(ctx, ""); err == nil && tx.Tx == nil {
		tx.Tx, err = tx.conn.BeginTx(ctx, pgx.TxOptions{BeginQuery: ";", CommitQuery: ";"})
	}
	return err
}

// finish keeps the handler's savepoints, like tx itself, from reaching the connection's next user.
func (tx *jobTx) finish() {
	if tx.done.Store(true); tx.Tx != nil {
		_ = tx.Tx.Commit(tx.ctx) // It commits nothing, and closes even if it fails.
	}
}

// Begin makes a savepoint.
func (tx *jobTx) Begin(ctx context.Context) (pgx.Tx, error) {
	if err := tx.adopt(ctx); err != nil {
		return nil, err
	}
	return tx.savepointIn(ctx, tx.Tx)
}

// LargeObjects has no way to return an error. The panic fails the attempt.
func (tx *jobTx) LargeObjects() pgx.LargeObjects {
	if err := tx.adopt(tx.ctx); err != nil {
		panic(errors.Join(errors.New("large objects are not available"), err))
	}
	return tx.Tx.LargeObjects()
}

func (tx *jobTx) Commit(context.Context) error {
	return errOwnCommit
}

// Rollback dooms the transaction. The worker rolls it back when the handler returns.
func (tx *jobTx) Rollback(context.Context) error {
	if tx.done.Load() || tx.doomed != nil {
		return pgx.ErrTxClosed
	}
	tx.doomed = errOwnRollback
	return nil
}

// OneShot is implemented by the pgx.Tx that a handler gets, for the sql handler to do a job in one round trip.
type OneShot interface {
	// ExecOnly is Exec for a statement that returns no rows, but may send the job's acknowledgement and COMMIT
	// along. The handler must then do nothing but return the error, which is the statement's own.
	ExecOnly(context.Context, Statement) error
}

// ExecOnly implements [OneShot]. If the statement fails, the server skips what follows it. If the
// attempt is given up on while the statement runs, the fence stops the commit, as it does any other.
func (tx *jobTx) ExecOnly(ctx context.Context, s Statement) error {
	if err := tx.admit(s.SQL); err != nil {
		return err
	}
	// Middleware may yet turn the handler's success into a failure. A batch that is given up on keeps
	// its leases for its halves, so the fence would not stop it.
	if tx.xid != "" || tx.altered() || len(tx.task.executor.Middleware) > 0 || len(tx.task.Attempts) > 1 {
		_, err := tx.Exec(ctx, s.SQL, s.Args...)
		return err
	}
	results, err := tx.beginWith(ctx, append([]*pgx.QueuedQuery{{SQL: s.SQL, Arguments: s.Args}}, tx.ending(time.Now())...)...)
	if err != nil {
		return err
	}
	if results == nil {
		_, err = tx.Exec(ctx, s.SQL, s.Args...)
		return err
	}
	if _, err = results.Exec(); err != nil {
		_ = results.Close() // Its error is the same.
		tx.lostHandOff(err)
		return err
	}
	tx.commitSent, tx.commitErr = true, results.Close()
	return nil
}
