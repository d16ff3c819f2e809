package worker

import (
	"context"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/multitracer"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// sharedConnections serve the settler, upkeep and checkpoints. The claimer has one to itself, so
// that no job waits for a connection to open or warm up, and so has the lease keeper, so that
// nothing can delay a renewal. Those two open a second only to replace the first.
const sharedConnections = 3

// termKey holds a connection's term in its custom data.
const termKey = "stint.term"

// replaceRetry is how long a connection serves on when its replacement cannot be opened.
const replaceRetry = 5 * time.Second

// ownPool holds the worker's own connections, which handlers cannot use up. Where the server
// allows only so many, a handler would take any place that it gave up. So it closes a working
// connection only once it has another, which is why pgxpool's lifetimes and Reset are not used.
type ownPool struct {
	*pgxpool.Pool
	app   *pgxpool.Pool
	lease time.Duration
	// spare, if set, lends a connection when the server has no room for one of this pool's.
	spare *ownPool
	// Adding to doubts has each connection replaced before its next use.
	doubts atomic.Int64
}

// A term is how long a connection is to serve: until a time, unless that is zero, or the next doubt.
type term struct {
	until  time.Time
	doubts int64
}

func (r *run) openOwnPools() (err error) {
	if r.own, err = r.openOwnPool(sharedConnections); err != nil {
		return err
	}
	if r.claiming, err = r.openOwnPool(2); err != nil {
		r.own.Close()
		return err
	}
	if r.renewing, err = r.openOwnPool(2); err != nil {
		r.own.Close()
		r.claiming.Close()
		return err
	}
	r.renewing.spare = r.own
	return nil
}

func (r *run) ownPools() []*ownPool { return []*ownPool{r.claiming, r.own, r.renewing} }

func (r *run) closeOwnPools() {
	for _, pool := range r.ownPools() {
		pool.Close()
	}
}

// reserveConnections has each of the worker's pools open a connection before handlers can take all that
// the server allows. A pool that cannot will say why at its next statement.
func (r *run) reserveConnections(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, r.answerTime())
	defer cancel()
	for _, pool := range r.ownPools() {
		if pool.Stat().AcquiredConns() > 0 {
			continue
		}
		conn, err := pool.acquire(ctx)
		if err != nil {
			return
		}
		conn.Release()
	}
}

func (r *run) openOwnPool(size int32) (_ *ownPool, err error) {
	p := &ownPool{app: r.pool, lease: r.config.Lease}
	config := r.pool.Config()
	lifetime, jitter := config.MaxConnLifetime, config.MaxConnLifetimeJitter
	config.MaxConns, config.MinConns, config.MinIdleConns = size, 0, 0
	config.MaxConnLifetime, config.MaxConnIdleTime = 0, math.MaxInt64
	// A dead connection fails its statement, which is retried; a ping would double an idle worker's traffic.
	config.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false }
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = 5 * time.Second
	}
	if tracesOnlyQueries(config.ConnConfig) {
		config.ConnConfig.Tracer = multitracer.New(config.ConnConfig.Tracer) // It keeps Query's batches from theirs.
	}
	pinWireFormats(config.ConnConfig)

	onNotice := config.ConnConfig.OnNotice
	config.ConnConfig.OnNotice = func(conn *pgconn.PgConn, notice *pgconn.Notice) {
		if notice.Code == stateStalled {
			r.noteStall()
		} else if onNotice != nil {
			onNotice(conn, notice)
		}
	}
	afterConnect := config.AfterConnect
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		if afterConnect != nil {
			if err := afterConnect(ctx, conn); err != nil {
				return err
			}
		}
		ctx, cancel := context.WithTimeout(ctx, config.ConnConfig.ConnectTimeout)
		defer cancel()
		err := prepareSession(ctx, conn, p.lease)
		t := term{doubts: p.doubts.Load()}
		if lifetime > 0 {
			t.until = time.Now().Add(lifetime).Add(rand.N(max(jitter, 1)))
		}
		conn.PgConn().CustomData()[termKey] = t
		return err
	}
	p.Pool, err = pgxpool.NewWithConfig(r.base, config)
	return p, err
}

// acquire is Acquire, but replaces a connection whose term is over if another can be had.
func (p *ownPool) acquire(ctx context.Context) (*pgxpool.Conn, error) {
	conn, err := p.Acquire(ctx)
	if sqlState(err) == stateTooManyConnections && p.app != nil && p.Stat().TotalConns() == 0 {
		p.makeRoom(ctx)
		if p.spare != nil {
			return p.spare.acquire(ctx)
		}
	}
	if err != nil || !p.termIsOver(conn) {
		return conn, err
	}

	// One that takes longer to open joins the pool all the same, for the next try.
	ctx, cancel := context.WithTimeout(ctx, min(p.lease/8, time.Second))
	defer cancel()
	for p.termIsOver(conn) {
		next, err := p.Acquire(ctx)
		if err != nil {
			conn.Conn().PgConn().CustomData()[termKey] = term{until: time.Now().Add(replaceRetry), doubts: p.doubts.Load()}
			break
		}
		closeSession(ctx, conn.Conn())
		conn.Release()
		conn = next
		if t, _ := conn.Conn().PgConn().CustomData()[termKey].(term); t.doubts == p.doubts.Load() {
			break // However short the lifetime is.
		}
	}
	return conn, nil
}

func (p *ownPool) termIsOver(conn *pgxpool.Conn) bool {
	t, ok := conn.Conn().PgConn().CustomData()[termKey].(term)
	return ok && (t.doubts != p.doubts.Load() || !t.until.IsZero() && time.Now().After(t.until))
}

// makeRoom closes one of the application's idle connections, which could otherwise keep the
// worker from the database for as long as that pool keeps them.
func (p *ownPool) makeRoom(ctx context.Context) {
	for i, conn := range p.app.AcquireAllIdle(ctx) {
		if i == 0 {
			closeSession(ctx, conn.Conn())
		}
		conn.Release()
	}
}

// connect opens one more connection like the pool's, for the caller to keep. It leaves the pool one.
func (p *ownPool) connect(ctx context.Context) (*pgx.Conn, error) {
	kept, err := p.acquire(ctx)
	if err != nil {
		return nil, err
	}
	defer kept.Release()
	conn, err := p.acquire(ctx)
	if err != nil {
		return nil, err
	}
	return conn.Hijack(), nil
}
