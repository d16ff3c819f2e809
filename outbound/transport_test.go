package outbound_test

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stintq/stint/outbound"
)

// start starts a TLS server, and returns a client that trusts it.
func start(t *testing.T, server *httptest.Server) *outbound.Client {
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return &outbound.Client{TLS: &tls.Config{RootCAs: server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs}}
}

// Frame types and error codes, from RFC 9113.
const (
	frameData, frameHeaders, frameReset, frameSettings, frameGoAway = 0, 1, 3, 4, 7
	noError, protocolError, internalError, refusedStream            = 0, 1, 2, 7
)

func frame(kind byte, stream uint32, words ...uint32) []byte {
	f := binary.BigEndian.AppendUint32([]byte{0, 0, byte(4 * len(words)), kind, 0}, stream)
	for _, word := range words {
		f = binary.BigEndian.AppendUint32(f, word)
	}
	return f
}

// answerAfter makes a server that reads a connection up to the first frame of a kind, answers, and hangs up.
func answerAfter(kind byte, answer func() []byte) *httptest.Server {
	server := httptest.NewUnstartedServer(nil)
	server.TLS = &tls.Config{NextProtos: []string{"h2"}}
	server.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
		_, _ = conn.Write(frame(frameSettings, 0))
		_, _ = io.CopyN(io.Discard, conn, 24) // the preface
		for head := []byte{8: 0, 3: frameSettings}; head[3] != kind; {
			if _, err := io.ReadFull(conn, head); err != nil {
				return
			}
			_, _ = io.CopyN(io.Discard, conn, int64(binary.BigEndian.Uint32(head)>>8))
		}
		_, _ = conn.Write(answer())
	}}
	return server
}

func TestAnHTTP2StreamThatWasNotProcessedIsNotSent(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		answer []byte
		want   string
	}{
		"GOAWAY before the stream": {frame(frameGoAway, 0, 0, noError), "retried"},
		"the same, with an error":  {frame(frameGoAway, 0, 0, internalError), "retried"},
		"REFUSED_STREAM":           {frame(frameReset, 1, refusedStream), "retried"},
		"GOAWAY after the stream":  {frame(frameGoAway, 0, 1, noError), "outcome_unknown"},
		"the same, with its code":  {frame(frameGoAway, 0, 1, refusedStream), "outcome_unknown"},
		"PROTOCOL_ERROR":           {frame(frameReset, 1, protocolError), "outcome_unknown"},
		"no answer":                {nil, "outcome_unknown"},
	} {
		server := answerAfter(frameData, func() []byte { return c.answer })
		client := start(t, server)
		if got, err := fate(t, true, func(ctx context.Context) error { return post(ctx, client, server.URL) }); got != c.want {
			t.Errorf("%s: got %s (%v), want %s", name, got, err, c.want)
		}
	}
}

func TestARequestWithNoBodyIsSentOnceAfterAProtocolError(t *testing.T) {
	t.Parallel()
	var arrived atomic.Int32
	server := answerAfter(frameHeaders, func() []byte {
		if arrived.Add(1) > 1 {
			return nil
		}
		return frame(frameReset, 1, protocolError)
	})
	client := start(t, server)
	got, err := fate(t, true, func(ctx context.Context) error {
		request, _ := http.NewRequestWithContext(ctx, http.MethodPost, server.URL, nil)
		return closing(client.Do(request))
	})
	if got != "outcome_unknown" || arrived.Load() != 1 {
		t.Errorf("got %s (%v), and %d requests", got, err, arrived.Load())
	}
}

// A server may retire a connection between the client's choosing it and writing to it. Taking the next
// try for a resend would close a connection under other jobs' requests.
func TestALostHTTP2ConnectionIsNoReasonToCloseTheNext(t *testing.T) {
	t.Parallel()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	server.EnableHTTP2 = true
	client := start(t, server)
	lost, err := tls.Dial("tcp", server.Listener.Addr().String(), &tls.Config{RootCAs: client.TLS.RootCAs, NextProtos: []string{"h2"}})
	if err != nil {
		t.Fatal(err)
	}
	got, err := fate(t, true, func(ctx context.Context) error {
		ctx = httptrace.WithClientTrace(ctx, new(httptrace.ClientTrace))
		httptrace.ContextClientTrace(ctx).GotConn(httptrace.GotConnInfo{Conn: lost, Reused: true})
		_ = lost.Close()
		return post(ctx, client, server.URL)
	})
	if got != "succeeded" {
		t.Errorf("got %s (%v)", got, err)
	}
}

func TestARefusedClientCertificateIsNotSent(t *testing.T) {
	t.Parallel()
	for _, http2 := range []bool{false, true} {
		for _, c := range []struct {
			name    string
			auth    tls.ClientAuthType
			offered bool
			want    string
		}{
			{"none", tls.RequireAnyClientCert, false, "retried"},
			{"one that is not trusted", tls.RequireAndVerifyClientCert, true, "retried"},
			{"none where it is optional", tls.RequestClientCert, false, "outcome_unknown"},
		} {
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
			server.EnableHTTP2, server.TLS = http2, &tls.Config{ClientAuth: c.auth, MinVersion: tls.VersionTLS13}
			client := start(t, server)
			if c.offered {
				client.TLS.Certificates = server.TLS.Certificates
			}
			// The write of a large body fails as well.
			for _, size := range []int{1, 1 << 20} {
				got, err := fate(t, true, func(ctx context.Context) error {
					return closing(client.Post(ctx, server.URL, "", strings.Repeat("x", size)))
				})
				if got != c.want {
					t.Errorf("%s, HTTP/2 %v, %d bytes: got %s (%v), want %s", c.name, http2, size, got, err, c.want)
				}
			}
		}
	}
}
