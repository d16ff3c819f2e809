package worker

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/internal/oneshot"
)

// ExecOnly implements [oneshot.Tx]. If the statement fails, the server skips what follows it. If the
// attempt is given up on while the statement runs, the fence stops the commit, as it does any other.
func (tx *jobTx) ExecOnly(ctx context.Context, s oneshot.Statement) error {
	r := tx.task.run
	if err := tx.admit(s.SQL); err != nil {
		return err
	}
	// Middleware may yet turn the handler's success into a failure. A batch that is given up on keeps
	// its leases for its halves, so the fence would not stop it.
	if tx.xid != "" || tx.altered() || len(r.config.Middleware) > 0 || len(tx.task.attempts) > 1 {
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
		return err
	}
	tx.commitSent, tx.commitErr = true, results.Close()
	return nil
}
