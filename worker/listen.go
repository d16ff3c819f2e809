package worker

import (
	"context"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

// listenCheck is how long the session may be silent before it is pinged.
const listenCheck = 10 * time.Second

// listen keeps one session open. It hears of new jobs, and holds an advisory lock on the
// worker's id, whose release tells other workers at once that this process has died.
// Behind a pooler neither is possible.
func (r *run) listen() {
	c := &caller{run: r, doing: "listen for jobs"}
	for {
		var conn *pgx.Conn
		opened := c.insist(r.alive, func(ctx context.Context) (err error) {
			conn, err = r.openSession(ctx)
			return err
		})
		if !opened {
			return
		}
		if conn == nil {
			r.log.Info().Msg("connected through a pooler: polling for jobs, and relying on leases alone")
			return
		}

		r.connected.Store(true)
		r.keeper.send()
		r.news.sweep() // Jobs may have come while nobody listened.
		r.hear(conn, c)
		r.connected.Store(false)
		r.keeper.send()
		closeSession(r.base, conn)
	}
}

func (r *run) openSession(ctx context.Context) (*pgx.Conn, error) {
	conn, err := r.own.connect(ctx)
	if err != nil {
		return nil, err
	}
	if isDirect(conn) {
		// Shared, because the server may not have noticed yet that the last session is gone.
		_, err = conn.Exec(ctx, `SELECT pg_catalog.pg_advisory_lock_shared($1::bigint)`, r.id)
		if err == nil {
			// The end of this session costs the worker its transactional jobs, so it is the last to be given up on.
			patience := milliseconds(2 * frozenAfter(r.config.Lease))
			err = conn.PgConn().Exec(ctx, `SET tcp_user_timeout = `+patience).Close()
		}
		if err == nil {
			err = checkWritable(ctx, conn) // A standby grants the lock too, where nobody sees it.
		}
		if err == nil && !r.config.PollOnly {
			_, err = conn.Exec(ctx, `LISTEN stint`)
		}
		if err == nil {
			return conn, nil
		}
	}
	closeSession(r.base, conn)
	return nil, err
}

func closeSession(ctx context.Context, conn *pgx.Conn) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_ = conn.Close(ctx) // It is closed either way.
}

// hear passes notifications on until the session fails or the run ends.
func (r *run) hear(conn *pgx.Conn, c *caller) {
	for r.alive.Err() == nil {
		ctx, cancel := context.WithTimeout(r.alive, listenCheck)
		r.doubtSession.Store(&cancel)
		for {
			note, err := conn.WaitForNotification(ctx)
			if err != nil {
				break
			}
			// There is none if the pool's OnNotification hook has taken it.
			if note == nil || note.Payload == "" {
				r.news.sweep()
			} else {
				r.news.enqueued(note.Payload)
			}
		}
		cancel()
		if c.call(r.alive, func(ctx context.Context) error { return checkWritable(ctx, conn) }) != nil {
			return
		}
	}
}

// news is what other goroutines have learned that the claimer has not yet acted on.
type news struct {
	wake signal

	mu      sync.Mutex
	pending tidings
}

type tidings struct {
	// woken: some producer has committed, and others may have done so silently.
	woken bool
	// swept: jobs may have appeared behind the cursors, or settings have changed.
	swept bool
	// queues probably have a job to claim.
	queues map[string]bool
	// lookBy is when a job that this worker put off is due.
	lookBy time.Time
}

func newNews() *news { return &news{wake: newSignal()} }

func (n *news) add(change func(*tidings)) {
	n.mu.Lock()
	change(&n.pending)
	n.mu.Unlock()
	n.wake.send()
}

func (n *news) sweep() {
	n.add(func(t *tidings) { t.swept = true })
}

func (n *news) enqueued(queue string) {
	n.add(func(t *tidings) {
		if t.queues == nil {
			t.queues = map[string]bool{}
		}
		t.woken, t.queues[queue] = true, true
	})
}

func (n *news) dueAt(at time.Time) {
	n.add(func(t *tidings) { t.lookBy = earliest(t.lookBy, at) })
}

func (n *news) take() tidings {
	n.mu.Lock()
	defer n.mu.Unlock()
	t := n.pending
	n.pending = tidings{}
	return t
}

// earliest takes the zero time for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
