package requests

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"slices"
	"sync/atomic"
)

// A Call is a request of stint's own client, which follows no redirect and reads the reply's status.
type Call struct {
	ctx     context.Context
	watch   *Watch
	conn    atomic.Pointer[net.Conn]
	wrote   atomic.Bool
	effects atomic.Int32 // its share of watch.effects
}

// Start returns a copy of request to send in its place.
func Start(request *http.Request) (*http.Request, *Call) {
	c := &Call{ctx: request.Context()}
	if c.watch, _ = c.ctx.Value(watchKey{}).(*Watch); c.watch == nil {
		c.watch = &Watch{Context: c.ctx}
	}
	// A DELETE has no header that would show it.
	if request.Method == http.MethodDelete {
		c.effects.Add(1)
		c.watch.count(1)
	}
	// HTTP/2 sends a request with no body again after a PROTOCOL_ERROR, which does not say that the
	// server did nothing. It writes none whose context has ended.
	ctx, stop := c.ctx, func(error) {}
	if c.AtMostOnce() && (request.Body == nil || request.Body == http.NoBody) &&
		!slices.Contains([]string{"", http.MethodGet, http.MethodHead}, request.Method) {
		ctx, stop = context.WithCancelCause(ctx) // It ends with the handler's context.
	}
	return request.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(got httptrace.GotConnInfo) {
			if c.conn.Store(&got.Conn); c.wrote.Load() {
				stop(errors.New("net/http was stopped from sending the request again"))
			}
		},
		WroteHeaderField: func(name string, _ []string) {
			if c.wrote.Store(true); changes(name) {
				c.effects.Add(1)
			}
		},
	})), c
}

// AtMostOnce reports whether the request is an at-most-once handler's.
func (c *Call) AtMostOnce() bool { return c.watch.AtMostOnce }

// Conn is the connection that the request was given, or nil.
func (c *Call) Conn() net.Conn {
	if conn := c.conn.Load(); conn != nil {
		return *conn
	}
	return nil
}

// MayHaveLeft reports, once the round trip has failed, whether any of the request may have been written.
func (c *Call) MayHaveLeft() bool {
	// When its context ends, an HTTP/2 round trip returns without waiting for its writer.
	return c.wrote.Load() || c.conn.Load() != nil && c.ctx.Err() != nil
}

// Refused records that the request had no effect, as verdict says. It returns verdict as a [*RefusedError].
func (c *Call) Refused(verdict error) error {
	c.watch.count(-c.effects.Load())
	return Refused(verdict)
}

// Refused is [Call.Refused] for a request that was never started.
func Refused(verdict error) error { return &RefusedError{verdict} }

// A RefusedError is a verdict on one request. It holds for the attempt unless the [Watch] has Changed.
type RefusedError struct{ error }

func (e *RefusedError) Unwrap() error { return e.error }

func (w *Watch) count(effects int32) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.effects += effects
}
