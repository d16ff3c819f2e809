package conn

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

// expiryKey holds a connection's expiry in its custom data.
const expiryKey = "stint.expiry"

// replaceRetry is how long a connection serves on when its replacement cannot be opened.
const replaceRetry = 5 * time.Second

// A Pool runs each statement as a transaction of its own. Where the server allows only so many
// connections, a handler would take any place that the pool gave up. So it closes a working connection
// only once it has another, which is why pgxpool's lifetimes and Reset are not used.
type Pool struct {
	*pgxpool.Pool
	app   *pgxpool.Pool
	lease time.Duration
	// spare, if set, lends a connection when the server has no room for one of this pool's.
	spare *Pool
	// Adding to generation has each connection replaced before its next use.
	generation atomic.Int64
}

// An expiry is when to replace a connection: at a time, unless that is zero, or in the pool's next generation.
type expiry struct {
	until      time.Time
	generation int64
}

func openPool(app *pgxpool.Pool, size int32, lease time.Duration, onStall func()) (_ *Pool, err error) {
	p := &Pool{app: app, lease: lease}
	config := app.Config()
	lifetime, jitter := config.MaxConnLifetime, config.MaxConnLifetimeJitter
	config.MaxConns, config.MinConns, config.MinIdleConns = size, 0, 0
	config.MaxConnLifetime, config.MaxConnIdleTime = 0, math.MaxInt64
	// A dead connection fails its statement, which is retried; a ping would double an idle worker's traffic.
	config.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false }
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = 5 * time.Second
	}
	if TracesOnlyQueries(config.ConnConfig) {
		config.ConnConfig.Tracer = multitracer.New(config.ConnConfig.Tracer) // It keeps Query's batches from theirs.
	}
	pinWireFormats(config.ConnConfig)

	onNotice := config.ConnConfig.OnNotice
	config.ConnConfig.OnNotice = func(conn *pgconn.PgConn, notice *pgconn.Notice) {
		if notice.Code == stateStalled {
			onStall()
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
		t := expiry{generation: p.generation.Load()}
		if lifetime > 0 {
			t.until = time.Now().Add(lifetime).Add(rand.N(max(jitter, 1)))
		}
		conn.PgConn().CustomData()[expiryKey] = t
		return err
	}
	p.Pool, err = pgxpool.NewWithConfig(context.Background(), config)
	return p, err
}

// acquire is Acquire, but replaces an expired connection if another can be had.
func (p *Pool) acquire(ctx context.Context) (*pgxpool.Conn, error) {
	conn, err := p.Acquire(ctx)
	if SQLState(err) == StateTooManyConnections && p.Stat().TotalConns() == 0 {
		p.makeRoom(ctx)
		if p.spare != nil {
			return p.spare.acquire(ctx)
		}
	}
	if err != nil || !p.expired(conn) {
		return conn, err
	}

	// One that takes longer to open joins the pool all the same, for the next try.
	ctx, cancel := context.WithTimeout(ctx, min(p.lease/8, time.Second))
	defer cancel()
	for p.expired(conn) {
		next, err := p.Acquire(ctx)
		if err != nil {
			conn.Conn().PgConn().CustomData()[expiryKey] = expiry{until: time.Now().Add(replaceRetry), generation: p.generation.Load()}
			break
		}
		CloseConn(conn.Conn())
		conn.Release()
		conn = next
		if t, _ := conn.Conn().PgConn().CustomData()[expiryKey].(expiry); t.generation == p.generation.Load() {
			break // However short the lifetime is.
		}
	}
	return conn, nil
}

func (p *Pool) expired(conn *pgxpool.Conn) bool {
	t, ok := conn.Conn().PgConn().CustomData()[expiryKey].(expiry)
	return ok && (t.generation != p.generation.Load() || !t.until.IsZero() && time.Now().After(t.until))
}

// makeRoom closes one of the application's idle connections, which could otherwise keep the
// worker from the database for as long as that pool keeps them.
func (p *Pool) makeRoom(ctx context.Context) {
	for i, conn := range p.app.AcquireAllIdle(ctx) {
		if i == 0 {
			CloseConn(conn.Conn())
		}
		conn.Release()
	}
}

// Connect opens one more connection like the pool's, for the caller to keep. It leaves the pool one.
func (p *Pool) Connect(ctx context.Context) (*pgx.Conn, error) {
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

// TracesOnlyQueries reports whether reading rows from a batch would upset config's tracer:
// pgx calls TraceQueryEnd for them, with no TraceQueryStart, unless it also traces batches.
func TracesOnlyQueries(config *pgx.ConnConfig) bool {
	_, batches := config.Tracer.(pgx.BatchTracer)
	return config.Tracer != nil && !batches
}
