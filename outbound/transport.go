package outbound

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"regexp"
	"slices"
	"sync"
	"time"
)

const connectTimeout = 10 * time.Second

func newTransport(config *tls.Config, idleTimeout time.Duration) *http.Transport {
	return &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		DialContext:            dial,
		TLSClientConfig:        config.Clone(), // The transport adds HTTP/2 to it.
		TLSHandshakeTimeout:    connectTimeout,
		ForceAttemptHTTP2:      true,
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		MaxIdleConnsPerHost:    1024,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: 64 << 10,
	}
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &readFirstConn{Conn: conn, closed: make(chan struct{})}, nil
}

// A readFirstConn holds back the error of a write. A server that turns a request away says why, in
// an alert, a GOAWAY or a status, and hangs up. The transport reports whichever it meets first, the
// reason or the broken pipe, and only the reason shows that nothing was done.
type readFirstConn struct {
	net.Conn
	once   sync.Once
	closed chan struct{}
}

func (c *readFirstConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if err != nil {
		select {
		case <-c.closed: // by the transport's reader, once it has the reason
		case <-time.After(250 * time.Millisecond):
		}
	}
	return n, err
}

func (c *readFirstConn) Close() error {
	c.once.Do(func() { close(c.closed) })
	return c.Conn.Close()
}

// preferAlert replaces the error of a write with the server's alert, if one came. A transport that
// has met both reports either.
func preferAlert(err error, conn net.Conn) error {
	secure, ok := conn.(*tls.Conn)
	op, _ := errors.AsType[*net.OpError](err)
	if broken := errors.Is(err, net.ErrClosed) || op != nil && op.Op == "write"; !ok || !broken {
		return err
	}
	// The connection is broken already. Once closed, it repeats the error of its last read.
	_ = secure.NetConn().Close()
	if _, last := secure.Read(make([]byte, 1)); alertIn(last) != nil {
		return last
	}
	return err
}

// alertIn returns the TLS alert that err reports having received, or nil. Its type is not exported.
func alertIn(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return op.Err
	}
	return nil
}

// handshakeAlerts are those by which a server refuses a client's certificate, or the lack of one:
// handshake_failure, bad_certificate to certificate_unknown, unknown_ca, access_denied and
// certificate_required. In TLS 1.3 the client has begun to write before they arrive.
var handshakeAlerts = []tls.AlertError{40, 42, 43, 44, 45, 46, 48, 49, 116}

func refusedCertificate(err error) bool {
	got := alertIn(err)
	return got != nil && slices.ContainsFunc(handshakeAlerts, func(alert tls.AlertError) bool { return alert.Error() == got.Error() })
}

// unprocessedStream matches net/http's errors, which have no exported type, for a stream after a
// GOAWAY's last, and for one that was refused. RFC 9113 says that neither was processed.
var unprocessedStream = regexp.MustCompile(
	`Transport received (Server's graceful shutdown GOAWAY|GOAWAY from server)|stream ID \d+; REFUSED_STREAM`)
