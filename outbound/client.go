// Package outbound is an HTTP client for handlers, and the one that "stint work" uses. It sends a
// request once, follows no redirect, and returns errors that tell the worker what is known, so a
// handler can return them as they are.
//
//	What happens                              AtLeastOnce   AtMostOnce
//	no connection, or the server refused      retried       retried
//	  the certificate or the HTTP/2 stream
//	429 with Retry-After                      throttled     throttled
//	421, 425, any other 429                   retried       retried
//	401, 404, another 4xx with Retry-After    retried       permanent
//	409                                       retried       permanent
//	3xx, 408, 409 with Retry-After, 5xx       retried       outcome_unknown
//	a timeout, or the connection broke        retried       outcome_unknown
//	any other 4xx                             permanent     permanent
//
// A throttled job uses no attempt: see [worker.Throttled]. A retried one waits for Retry-After or
// its backoff, whichever is longer.
package outbound

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/stintq/stint/internal/requests"
	"github.com/stintq/stint/worker"
)

// A Client keeps connections open, so share one among a handler's jobs. The zero Client works, and
// its fields must not change after its first request. It obeys HTTPS_PROXY, HTTP_PROXY and NO_PROXY.
type Client struct {
	// RetryStatuses are retried. For an at-most-once handler, to list a status is to say that the
	// service did nothing. Only a 4xx or 503 can mean that, and any other leaves the outcome unknown.
	RetryStatuses []int

	// PermanentStatuses make the job a dead letter, permanent, even if RetryStatuses has them too.
	PermanentStatuses []int

	// TLS is for a client certificate or a private authority. Nil means crypto/tls's defaults.
	TLS *tls.Config

	// DiscardStatuses end the job as discarded, such as the 410 of an endpoint that is gone. They overrule both.
	DiscardStatuses []int

	dialGuarded             func(ctx context.Context, network, address string) (net.Conn, error)
	start                   sync.Once
	atLeastOnce, atMostOnce *http.Transport
}

// Post is [Client.Do] for payload as JSON. A key that is not empty, usually the job's OutboundKey,
// is sent as the Idempotency-Key.
func (c *Client) Post(ctx context.Context, target, key string, payload any) (*http.Response, error) {
	body, err := json.Marshal(payload)
	if err != nil {
		return nil, requests.Refused(worker.Permanent(fmt.Errorf("encode the request: %w", err)))
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target, bytes.NewReader(body))
	if err != nil {
		// err quotes the URL, which may have a password or a token in it.
		return nil, requests.Refused(worker.NotSent(errors.New("the URL is not valid; percent-encode any special character")))
	}
	request.Header.Set("Content-Type", "application/json")
	if key != "" {
		request.Header.Set("Idempotency-Key", key)
	}
	return c.Do(request)
}

// Do sends request, which needs the handler's context. It returns the reply if that is a 2xx, and
// the caller closes its body. The error for any other status wraps a [*StatusError].
//
// An error speaks for one request. If another request of the attempt may have changed something,
// the worker does not take it to mean that the job did nothing. Where that other request does no
// harm, as when it fetched a token, wrap the error in [worker.NotSent] or [worker.Permanent].
func (c *Client) Do(request *http.Request) (*http.Response, error) {
	request, call := requests.Start(request)
	request.URL = requests.Encoded(request.URL)
	// With GetBody, the transport would send the request again when a kept-alive connection breaks.
	request.GetBody = nil
	if user := request.URL.User; user != nil && request.Header.Get("Authorization") == "" {
		password, _ := user.Password()
		request.Header = request.Header.Clone()
		request.SetBasicAuth(user.Username(), password)
	}

	// A bare transport follows no redirect, and its errors do not quote the URL.
	transport := c.transport(call.AtMostOnce())
	reply, err := transport.RoundTrip(request)
	err = preferAlert(err, call.Conn())
	switch {
	case err == nil:
	case !call.MayHaveLeft():
		return nil, call.Refused(worker.NotSent(fmt.Errorf("the request was not sent: %w", err)))
	case refusedCertificate(err):
		return nil, call.Refused(worker.NotSent(fmt.Errorf("the server refused the client's certificate, or wants one: %w", err)))
	case unprocessedStream.MatchString(err.Error()):
		// err advises setting GetBody.
		return nil, call.Refused(worker.NotSent(errors.New("the server refused the HTTP/2 stream, or retired the connection before it")))
	case errors.Is(err, io.EOF):
		return nil, errors.New("the server closed the connection with no reply")
	default:
		return nil, fmt.Errorf("no reply: %w", err)
	}
	if reply.StatusCode/100 == 2 {
		return reply, nil
	}

	err = c.verdict(call, readStatusError(reply))
	if reply.StatusCode == http.StatusMisdirectedRequest {
		transport.CloseIdleConnections() // The same connection would get the same answer.
	}
	return nil, err
}

func (c *Client) transport(atMostOnce bool) *http.Transport {
	c.start.Do(func() {
		c.atLeastOnce = newTransport(c.TLS, 30*time.Second)
		// A request that crosses the server's closing of an idle connection needs a person to decide
		// it. Servers wait two seconds or more, so the client closes first.
		c.atMostOnce = newTransport(c.TLS, time.Second)
		if c.dialGuarded != nil {
			for _, t := range []*http.Transport{c.atLeastOnce, c.atMostOnce} {
				t.Proxy, t.DialContext, t.MaxIdleConns = nil, c.dialGuarded, 1024
			}
		}
	})
	if atMostOnce {
		return c.atMostOnce
	}
	return c.atLeastOnce
}
