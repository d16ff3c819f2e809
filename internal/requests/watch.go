// Package requests follows the HTTP requests that a handler makes with its context, through any
// client built on net/http. That client sends a request again when a kept-alive connection breaks,
// and follows redirects, and tells its caller of neither.
package requests

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
)

// A Watch is the context of one attempt's handler. It allocates nothing until a request is made.
type Watch struct {
	context.Context
	// AtMostOnce has it stop net/http from sending a request again.
	AtMostOnce bool

	mu         sync.Mutex
	wrote      bool  // some request went out
	connecting bool  // the latest request has not gone out
	redirected bool  // the latest request came of a redirect
	resent     bool  // some request got no reply, and net/http set out to send it again
	effects    int32 // above zero once a request that changes something has gone out, unless it was refused
}

type watchKey struct{}

// Value has a new trace for each caller. Hooks are not told which request they are called for, but
// a transport asks for the trace once for a round trip, and keeps it for the resends. So each trace
// sees one request, however many the handler makes at once.
func (w *Watch) Value(key any) any {
	switch key {
	case watchKey{}:
		return w
	case traceKey:
		t := &trip{watch: w}
		return httptrace.WithClientTrace(w.Context, &httptrace.ClientTrace{
			GetConn: t.getConn, GotConn: t.gotConn, WroteHeaderField: t.wroteHeader, GotFirstResponseByte: t.answered,
		}).Value(key)
	}
	return w.Context.Value(key)
}

// Resent reports whether a request got no reply and net/http set out to send it again.
func (w *Watch) Resent() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.resent
}

// Changed reports whether a request that changes something has gone out, and was not [Call.Refused].
func (w *Watch) Changed() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.effects > 0
}

// MayBeRedirected reports whether the latest request, which led to err, may have come of a redirect.
// Hooks see no status, so one that got no connection cannot be told from a new request of the handler's.
func (w *Watch) MayBeRedirected(err error) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.connecting {
		return w.redirected
	}
	// Op is the method from before any redirect, and these three always have a body.
	if failed, ok := errors.AsType[*url.Error](err); ok && slices.Contains([]string{"Post", "Put", "Patch"}, failed.Op) {
		return w.effects > 0
	}
	return w.wrote
}

// A trip is what one trace has seen. It is guarded by watch.mu.
type trip struct {
	watch      *Watch
	unanswered int
	reused     []net.Conn // net/http resends only what it sent on these
	resending  bool
	follows    bool // an earlier request went out
}

func (t *trip) getConn(string) {
	t.watch.mu.Lock()
	defer t.watch.mu.Unlock()
	t.watch.connecting = true
	// A trace that the handler adds to its context shares one of ours among requests, so an earlier
	// one may only be waiting.
	if slices.ContainsFunc(t.reused, closed) {
		t.resending, t.watch.resent = true, true
	}
}

func (t *trip) gotConn(got httptrace.GotConnInfo) {
	t.watch.mu.Lock()
	// An HTTP/2 connection is shared, and what is resent for its closing was not processed.
	if t.unanswered++; got.Reused && !speaksHTTP2(got.Conn) {
		t.reused = append(t.reused, got.Conn)
	}
	stop := t.resending && t.watch.AtMostOnce
	t.watch.mu.Unlock()
	if stop {
		// A hook cannot fail a request, and ending the context would not stop the write.
		_ = got.Conn.Close()
	}
}

func (t *trip) wroteHeader(name string, _ []string) {
	w := t.watch
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case name == "Host" || name == ":authority": // Each request starts with one.
		w.connecting, w.redirected = false, false
		t.follows, w.wrote = w.wrote, true
	case strings.EqualFold(name, "Referer"):
		w.redirected = t.follows
	case changes(name):
		w.effects++
	}
}

func (t *trip) answered() {
	t.watch.mu.Lock()
	defer t.watch.mu.Unlock()
	if t.unanswered--; t.unanswered == 0 {
		t.reused = nil
	}
}

// changes reports whether a header marks its request as one that changes something. Hooks are not
// told the method.
func changes(header string) bool {
	return slices.ContainsFunc([]string{"Content-Length", "Transfer-Encoding", "Idempotency-Key", "X-Idempotency-Key"},
		func(name string) bool { return strings.EqualFold(name, header) })
}

func speaksHTTP2(conn net.Conn) bool {
	secure, ok := conn.(*tls.Conn)
	return ok && secure.ConnectionState().NegotiatedProtocol == "h2"
}

// closed asks with the one call that does nothing to an open connection: net/http sets no deadlines.
func closed(conn net.Conn) bool { return conn.SetReadDeadline(time.Time{}) != nil }

// traceKey is the context key that httptrace asks for, and does not export.
var traceKey = KeyOf(httptrace.ContextClientTrace)

// KeyOf returns the key under which get looks for a value in a context.
func KeyOf[T any](get func(context.Context) T) any {
	spy := &keySpy{Context: context.Background()}
	get(spy)
	return spy.key
}

type keySpy struct {
	context.Context
	key any
}

func (s *keySpy) Value(key any) any {
	s.key = key
	return nil
}
