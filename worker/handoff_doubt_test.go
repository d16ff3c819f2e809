package worker_test

import (
	"bytes"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/worker"
)

// doubtfulKey is an ordering key. A worker sends one to the server only in a hand-off.
const doubtfulKey = "the line in doubt"

// A handOffCutter is a connection that breaks when a hand-off has leased a job and committed, and keeps the
// end of the answer from the worker.
type handOffCutter struct {
	net.Conn
	// cut is asked at that moment whether to break.
	cut          func() bool
	sent, leased atomic.Bool
}

func (c *handOffCutter) Write(b []byte) (int, error) {
	if bytes.Contains(b, []byte(doubtfulKey)) {
		c.sent.Store(true)
	}
	return c.Conn.Write(b)
}

func (c *handOffCutter) Read(b []byte) (int, error) {
	const payload, readyOutsideTransaction = `{"n":`, "Z\x00\x00\x00\x05I"
	n, err := c.Conn.Read(b)
	if c.sent.Load() && bytes.Contains(b[:n], []byte(payload)) {
		c.leased.Store(true)
	}
	if bytes.HasSuffix(b[:n], []byte(readyOutsideTransaction)) {
		if c.sent.Store(false); c.leased.Swap(false) && c.cut() {
			return 0, io.ErrUnexpectedEOF
		}
	}
	return n, err
}

// loseHandOff starts a worker on a line, and returns when a hand-off has leased the job next. Once the latch is
// opened, the worker finds that it has lost the answer. No lease runs out during a test.
func (r *rig) loseHandOff(f form) (w *probe, l *latch, next int64) {
	r.Helper()
	l = newLatch(r.T)
	var done atomic.Bool
	config := r.pool.Config()
	config.ConnConfig.TLSConfig, config.ConnConfig.Fallbacks = nil, nil
	wrapConns(config, func(conn net.Conn) net.Conn {
		return &handOffCutter{Conn: conn, cut: func() bool {
			if done.Swap(true) {
				return false
			}
			l.wait()
			return true
		}}
	})
	r.poolFrom(config)
	// Hand-offs begin when the handler has proved quick, which on a busy machine takes many jobs.
	r.exec(`SELECT count(*) FROM stint.enqueue_many((
		SELECT jsonb_agg(jsonb_build_object('queue', 'items', 'payload', jsonb_build_object('n', i), 'ordering_key', $1::text) ORDER BY i)
		FROM generate_series(1, 1000) AS i))`, doubtfulKey)
	w = r.start(worker.Config{Lease: 10 * time.Minute}, r.handler(f, justEffect))
	within(r.T, l.reached)
	return w, l, testdb.Value[int64](r, r.db, `SELECT id FROM stint.all_jobs WHERE state = 'running'`)
}

// expectRanOnceUpTo checks that each job up to this one has succeeded at its first attempt, with one effect.
func (r *rig) expectRanOnceUpTo(id int64) {
	r.Helper()
	r.expect("true", `SELECT count(*) = $1::bigint AND bool_and(attempts = 1 AND crashes = 0)
		FROM stint.all_jobs WHERE id <= $1 AND state = 'succeeded'`, id)
	r.expect("true", `SELECT count(*) = $1::bigint AND count(DISTINCT n) = $1 FROM effects WHERE n <= $1`, id)
}

var handOffForms = []form{formTx, formAtLeastOnce}

func TestHandOffWithNoAnswerCostsTheNextJobNothing(t *testing.T) {
	forEach(t, handOffForms, func(r *rig, f form) {
		_, l, next := r.loseHandOff(f)
		l.open()
		r.awaitJob(next, "succeeded attempts=1")
		r.expectRanOnceUpTo(next)
	})
}

func TestStopGivesBackAHandOffWithNoAnswer(t *testing.T) {
	forEach(t, handOffForms, func(r *rig, f form) {
		w, l, next := r.loseHandOff(f)
		w.cancel()
		l.open()
		if err := w.stop(); err != nil {
			r.Errorf("Run: %v", err)
		}
		r.expectRanOnceUpTo(next - 1)
		r.expectJob(next, "ready")
	})
}
