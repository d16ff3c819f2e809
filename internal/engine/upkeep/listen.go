package upkeep

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/internal/engine/conn"
)

// listenCheck is how long the session may be silent before it is pinged.
const listenCheck = 10 * time.Second

// listen keeps one session open. It hears of new jobs, and holds an advisory lock on the
// worker's id, whose release tells other workers at once that this process has died.
// Behind a pooler neither is possible.
func (k *Keeper) listen(ctx context.Context) {
	c := k.Pools.Caller("listen for jobs")
	for {
		var session *pgx.Conn
		opened := c.Retry(ctx, func(ctx context.Context) (err error) {
			session, err = k.openSession(ctx)
			return err
		})
		if !opened {
			return
		}
		if session == nil {
			k.Log.Info().Msg("connected through a pooler: polling for jobs, and relying on leases alone")
			return
		}

		k.connected.Store(true)
		k.wake.Send()
		k.Claimer.Sweep() // Jobs may have come while nobody listened.
		k.receive(ctx, session, c)
		k.connected.Store(false)
		k.wake.Send()
		conn.CloseConn(session)
	}
}

func (k *Keeper) openSession(ctx context.Context) (*pgx.Conn, error) {
	session, err := k.Pools.Shared.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if conn.IsDirect(session) {
		// Shared, because the server may not have noticed yet that the last session is gone.
		_, err = session.Exec(ctx, `SELECT pg_catalog.pg_advisory_lock_shared($1::bigint)`, k.WorkerID)
		if err == nil {
			// The end of this session costs the worker its transactional jobs, so it is the last to be given up on.
			timeout := conn.Milliseconds(2 * conn.FrozenAfter(k.Lease))
			err = session.PgConn().Exec(ctx, `SET tcp_user_timeout = `+timeout).Close()
		}
		if err == nil {
			err = conn.CheckWritable(ctx, session) // A standby grants the lock too, where nobody sees it.
		}
		if err == nil && !k.PollOnly {
			_, err = session.Exec(ctx, `LISTEN stint`)
		}
		if err == nil {
			return session, nil
		}
	}
	conn.CloseConn(session)
	return nil, err
}

// receive passes notifications on until the session fails or ctx ends.
func (k *Keeper) receive(ctx context.Context, session *pgx.Conn, c *conn.Caller) {
	for ctx.Err() == nil {
		untilCheck, cancel := context.WithTimeout(ctx, listenCheck)
		k.Pools.CancelOnOutage(cancel) // The session is then checked at once.
		for {
			note, err := session.WaitForNotification(untilCheck)
			if err != nil {
				break
			}
			// There is none if the pool's OnNotification hook has taken it.
			if note == nil || note.Payload == "" {
				k.Claimer.Sweep()
			} else {
				k.Claimer.Announce(note.Payload)
			}
		}
		cancel()
		if c.Call(ctx, func(ctx context.Context) error { return conn.CheckWritable(ctx, session) }) != nil {
			return
		}
	}
}
