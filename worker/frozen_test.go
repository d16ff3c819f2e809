package worker_test

import (
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/worker"
)

// A freezer stops all of a worker's reads and writes once it has read 100 kB, as SIGSTOP would.
type freezer struct {
	read   atomic.Int64
	thawed <-chan struct{}
}

type freezingConn struct {
	net.Conn
	*freezer
}

func (f *freezer) frozen() bool { return f.read.Load() > 100_000 }

func (f *freezer) wait() {
	if f.frozen() {
		<-f.thawed
	}
}

func (c freezingConn) Read(p []byte) (int, error) {
	c.wait()
	n, err := c.Conn.Read(p)
	c.read.Add(int64(n))
	return n, err
}

func (c freezingConn) Write(p []byte) (int, error) {
	c.wait()
	return c.Conn.Write(p)
}

// startFreezing starts a worker that stays frozen until the test ends.
func (r *rig) startFreezing(url string, lease time.Duration) *freezer {
	r.Helper()
	f := &freezer{thawed: r.Context().Done()}
	config := testdb.Connect(r, url).Config()
	wrapConns(config, func(conn net.Conn) net.Conn { return freezingConn{conn, f} })
	r.poolFrom(config)
	r.start(worker.Config{Lease: lease}, r.handler(formAtMostOnce, justEffect))
	r.pool = r.db
	return f
}

func TestJobsGoOnWhenAWorkerFreezesInMidClaim(t *testing.T) {
	t.Parallel()
	for name, freeze := range map[string]func(r *rig) *freezer{
		"the server ends it": func(r *rig) *freezer { return r.startFreezing(testdb.Role(r, r.url, "worker"), shortLease) },
		// Its own timeout is far off, as if it were on a Unix socket.
		"another worker ends it": func(r *rig) *freezer { return r.startFreezing(r.url, time.Hour) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.exec(`SELECT stint.configure_queue('items', '{"max_running": 20}');
				SELECT stint.enqueue('items', jsonb_build_object('n', n, 'pad', repeat('x', 500000))) FROM generate_series(1, 20) AS n`)
			if !eventually(freeze(r).frozen) {
				t.Fatal("the worker never read its claim")
			}
			// A short lease makes a worker quick to end frozen sessions, but might not last through so large a claim.
			r.start(worker.Config{Lease: shortLease}, bystander)
			r.start(worker.Config{}, r.handler(formAtMostOnce, justEffect))
			r.expectUnharmed(20)
		})
	}
}

func TestFrozenWorkersListenerIsEnded(t *testing.T) {
	r := newRig(t)
	r.startFreezing(r.url, shortLease)
	r.await(`SELECT (` + listeners + `) = 1`)
	r.exec(`SELECT pg_notify('stint', n || repeat('x', 7000)) FROM generate_series(1, 1500) AS n`)
	r.await(`SELECT (` + listeners + `) = 0`)
}
