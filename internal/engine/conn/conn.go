// Package conn has the worker's own connections, which handlers cannot use up, and what its loops
// need to call the database through an outage.
package conn

import (
	"context"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"
)

// SharedSize is how many connections Pools.Shared has.
const SharedSize = 3

// Pools are the worker's own connections, made with the settings and hooks of the application's pool.
type Pools struct {
	// Claiming is the claimer's, so that no job waits for a connection to open or warm up. Renewing is
	// for leases, so that nothing can delay a renewal. Each opens a second connection only to replace
	// its first. Everything else uses Shared.
	Claiming, Renewing, Shared *Pool

	lease    time.Duration
	log      zerolog.Logger
	outageAt Moment
	cutOff   atomic.Bool
	callers  sync.Map // a set of *Caller
	onOutage atomic.Pointer[context.CancelFunc]
}

// Open does no I/O. onStall is called each time the database says that a renewal still waits for a lock.
func Open(app *pgxpool.Pool, lease time.Duration, log zerolog.Logger, onStall func()) (*Pools, error) {
	var pools []*Pool
	for _, size := range []int32{2, 2, SharedSize} {
		pool, err := openPool(app, size, lease, onStall)
		if err != nil {
			for _, opened := range pools {
				opened.Close()
			}
			return nil, err
		}
		pools = append(pools, pool)
	}
	p := &Pools{Claiming: pools[0], Renewing: pools[1], Shared: pools[2], lease: lease, log: log}
	p.Renewing.spare = p.Shared
	return p, nil
}

func (p *Pools) all() []*Pool { return []*Pool{p.Claiming, p.Shared, p.Renewing} }

// Close blocks until the connections that are in use have been released.
func (p *Pools) Close() {
	for _, pool := range p.all() {
		pool.Close()
	}
}

// Reserve has each pool open a connection before handlers can take all that
// the server allows. A pool that cannot will say why at its next statement.
func (p *Pools) Reserve(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, p.AnswerTime())
	defer cancel()
	for _, pool := range p.all() {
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

// AnswerTime is how long a healthy statement of the worker's own may take.
func (p *Pools) AnswerTime() time.Duration { return max(p.lease/4, 3*time.Second) }

// SinceOutage is how long it has been since a [Caller] found the database out of reach.
func (p *Pools) SinceOutage() time.Duration { return p.outageAt.Since() }

// CancelOnOutage has cancel called when a [Caller] finds the database out of reach. It replaces the
// function given before.
func (p *Pools) CancelOnOutage(cancel context.CancelFunc) { p.onOutage.Store(&cancel) }

// noteOutage has every connection replaced, since the others are probably no better than the one that failed.
func (p *Pools) noteOutage() {
	p.outageAt.Mark()
	for _, pool := range p.all() {
		pool.generation.Add(1)
	}
	if cancel := p.onOutage.Load(); cancel != nil {
		(*cancel)()
	}
}

// CloseConn closes a connection, and waits no more than a second to tell the server.
func CloseConn(conn *pgx.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = conn.Close(ctx) // It is closed either way.
}

// NewToken returns an id for a lease or a worker. It is random, because a sequence can go back in
// a failover. It is never zero.
func NewToken() int64 {
	return 1 + rand.Int64N(math.MaxInt64)
}
