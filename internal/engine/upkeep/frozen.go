package upkeep

import (
	"context"
	"time"

	"github.com/stintq/stint/internal/engine/conn"
)

// The server commits a statement only after it has sent the answer. If that is larger than the
// socket's buffers and the worker has frozen, the statement keeps its locks: a claim keeps its
// jobs, with no lease that could run out. A frozen listener likewise holds back the server's queue
// of notifications. No timeout of the server's interrupts a write but tcp_user_timeout, which the
// worker sets, and which does nothing on a Unix socket. So workers also end each other's sessions.

// frozenSQL lists this role's sessions that have been unable to write for too long: those in a worker's
// statement that began $1 seconds ago, and listeners that were last checked $2 seconds ago.
const frozenSQL = `FROM pg_catalog.pg_stat_get_activity(NULL) AS a
WHERE a.wait_event = 'ClientWrite' AND pg_catalog.pg_get_userbyid(a.usesysid) = session_user
  AND a.datid = (SELECT d.oid FROM pg_catalog.pg_database AS d WHERE d.datname = pg_catalog.current_database())
  AND pg_catalog.date_part('epoch', pg_catalog.clock_timestamp() - a.state_change) > CASE
      WHEN a.query ~ '\mstint[.]_(claim|claim_plain|hand_off|look|heartbeat|rescue|settle|acknowledge_many|due_schedules|fire_schedules)[(]'
      THEN $1::double precision
      WHEN a.query ~ '^LISTEN\sstint$' OR a.query = $3::text THEN $2::double precision END`

// watchForFrozen has a loop to itself, since the rest of upkeep may be waiting for the very locks that it frees.
func (k *Keeper) watchForFrozen(ctx context.Context) {
	c := k.Pools.Caller("end the sessions of frozen workers")
	limit := conn.FrozenAfter(k.Lease)
	for conn.Sleep(ctx, limit/2, nil) {
		_ = c.Call(ctx, func(ctx context.Context) error { return k.endFrozen(ctx, limit, listenCheck+2*limit) })
	}
}

func (k *Keeper) endFrozen(ctx context.Context, statements, listeners time.Duration) error {
	args := []any{statements.Seconds(), listeners.Seconds(), conn.WritableSQL}
	// It asks first, so that a role that may not end sessions hears of it only when that matters.
	var frozen int
	if err := k.Pools.Shared.QueryRow(ctx, `SELECT pg_catalog.count(*) `+frozenSQL, args...).Scan(&frozen); err != nil || frozen == 0 {
		return err
	}
	k.Log.Warn().Int("sessions", frozen).Msg("a worker has stopped reading from the database; ending its sessions")
	_, err := k.Pools.Shared.Exec(ctx, `SELECT pg_catalog.pg_terminate_backend(a.pid) `+frozenSQL, args...)
	return err
}
