package execute

import (
	"context"
	"crypto/tls"
	"net"
	"syscall"
	"time"

	"github.com/stintq/stint/internal/engine/conn"
	"github.com/stintq/stint/internal/engine/job"
)

// A connection of the application's pool can go silent with its socket still open, as when a
// firewall forgets it. Its job would wait out its Timeout and then lose an attempt. From here
// a slow statement looks just the same, so the server is asked which of the two it is.

// atWorkSQL reports whether a session is running a statement, or has only just answered one.
// So does a session whose state is hidden.
const atWorkSQL = `SELECT EXISTS (
	SELECT FROM pg_catalog.pg_stat_activity
	WHERE (pid::bigint = $1::bigint OR backend_xid::text = (nullif($2::text, '')::bigint % 4294967296)::text)
	  AND (state LIKE 'idle%' AND state_change < pg_catalog.clock_timestamp() - interval '2 seconds') IS NOT TRUE)`

// A session is the connection that a task's transaction uses. The server knows it by pid
// if it is from the worker's pool, and otherwise by xid, once there is one.
type session struct {
	socket net.Conn
	pid    uint32
	xid    string
	// opaque: the driver is not pgx, and keeps its socket to itself.
	opaque bool
}

// A stall is a task that has waited, since it was first seen, for one answer or for a connection.
type stall struct {
	session
	since time.Time
	// answered is closed once nothing is reading the socket.
	answered chan struct{}
}

// A Watchdog closes handlers' silent connections. It is for one goroutine.
type Watchdog struct {
	pools  *conn.Pools
	caller *conn.Caller
	stalls map[*Task]stall
}

// NewWatchdog returns a Watchdog that asks the server on the worker's own connections.
func NewWatchdog(pools *conn.Pools) *Watchdog {
	return &Watchdog{pools: pools, caller: pools.Caller("look for silent connections")}
}

// Check is to be called about every second, with the tasks that are running. direct says that no pooler
// is in the way.
func (w *Watchdog) Check(ctx context.Context, running []job.Task, direct bool) {
	before := w.stalls
	w.stalls = map[*Task]stall{}
	for _, task := range running {
		t := task.(*Task)
		current, inTx := t.currentSession()
		if !inTx || current.opaque {
			continue
		}
		st, seen := before[t]
		switch {
		case !seen:
			// Most tasks are gone by the next look, and are not worth a probe.
			st = stall{answered: make(chan struct{})}
			close(st.answered)
		case st.session != current || isClosed(st.answered):
			st = stall{session: current, since: time.Now(), answered: probeRead(current.socket)}
		case time.Since(st.since) >= w.pools.AnswerTime():
			w.closeIfSilent(ctx, t, st, direct)
		}
		w.stalls[t] = st
	}
}

func (w *Watchdog) closeIfSilent(ctx context.Context, t *Task, st stall, direct bool) {
	if st.socket == nil {
		// A pool pings an idle connection before it lends it. If it is merely used up, the job
		// is still better off with another worker.
		if t.queue.SQLDB == nil && t.executor.Pool.Stat().IdleConns() > 0 {
			t.executor.Pool.Reset()
		}
		t.Interrupt(job.CauseCrash)
		t.abortTx()
		return
	}
	if st.pid != 0 && !direct {
		return // A pooler makes its pids up.
	}
	atWork := true
	err := w.caller.Call(ctx, func(ctx context.Context) error {
		return w.pools.Shared.QueryRow(ctx, atWorkSQL, int64(st.pid), st.xid).Scan(&atWork)
	})
	if err != nil || atWork || isClosed(st.answered) {
		return
	}
	t.executor.Log.Warn().Str("queue", t.queue.Name).Msg("a handler's connection has gone silent; closing it")
	if st.pid != 0 {
		t.executor.Pool.Reset() // Its other connections are probably no better.
	}
	_ = st.socket.Close()
}

// currentSession reports whether the task has a transaction or, if there is no socket, waits for one.
func (t *Task) currentSession() (_ session, inTx bool) {
	t.mu.Lock()
	inTx = t.queue.OwnsTx && t.entered && !t.returned && t.interrupted == ""
	t.mu.Unlock()
	t.sessionMu.Lock()
	defer t.sessionMu.Unlock()
	return t.session, inTx || t.abort != nil
}

// probeRead returns a channel that is closed once no Read of socket is under way. It queues up
// behind that Read and takes nothing, which spares handlers' statements any bookkeeping. A socket
// that is not the system's own always seems answered, and a nil one never does.
func probeRead(socket net.Conn) chan struct{} {
	answered := make(chan struct{})
	if socket == nil {
		return answered
	}
	if secure, ok := socket.(*tls.Conn); ok {
		socket = secure.NetConn()
	}
	go func() {
		defer close(answered)
		if system, ok := socket.(syscall.Conn); ok {
			if raw, err := system.SyscallConn(); err == nil {
				_ = raw.Read(func(uintptr) bool { return true })
			}
		}
	}()
	return answered
}

func isClosed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
