package worker_test

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/stinttest"
	"github.com/stintq/stint/worker"
)

// A service is called with a plain http.Client. Its paths are its ways to behave.
type service struct {
	url      string
	client   *http.Client
	down     atomic.Bool // It refuses new connections.
	drops    atomic.Int32
	together sync.WaitGroup
}

func newService(t *testing.T) *service {
	s := new(service)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if r.URL.Query().Has("down") {
			s.down.Store(true)
			w.Header().Set("Connection", "close")
		}
		switch r.URL.Path {
		case "/drop":
			if s.drops.Add(1) == 1 {
				panic(http.ErrAbortHandler)
			}
		case "/redirect":
			http.Redirect(w, r, "/busy", http.StatusSeeOther)
		case "/busy":
			w.WriteHeader(http.StatusTooManyRequests)
		case "/together":
			s.together.Done()
			s.together.Wait()
		}
	}))
	t.Cleanup(server.Close)
	s.url, s.client = server.URL, &http.Client{Transport: &http.Transport{
		MaxIdleConnsPerHost: 10,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			if s.down.Load() {
				return nil, syscall.ECONNREFUSED
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}}
	t.Cleanup(s.client.CloseIdleConnections)
	return s
}

// call makes a request such as "POST /drop Idempotency-Key", and judges it as handlers often do.
func (s *service) call(ctx context.Context, line string) error {
	words := strings.Fields(line)
	var body io.Reader
	if words[0] == http.MethodPost {
		body = strings.NewReader("{}")
	}
	request, _ := http.NewRequestWithContext(ctx, words[0], s.url+words[1], body)
	for _, name := range words[2:] {
		request.Header.Set(name, "key")
	}
	reply, err := s.client.Do(request)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return worker.NotSent(err)
	} else if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode == http.StatusTooManyRequests {
		return worker.NotSent(errors.New(reply.Status))
	}
	return nil
}

// callTogether has n requests under way at once, which leaves n connections idle.
func (s *service) callTogether(ctx context.Context, n int) error {
	var group errgroup.Group
	s.together.Add(n)
	for range n {
		group.Go(func() error { return s.call(ctx, "POST /together Idempotency-Key") })
	}
	return group.Wait()
}

var calls = jobs.NewQueue[int]("calls")

func TestAtMostOnceHoldsWithAPlainHTTPClient(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		requests, want string
		drops          int32
	}{
		{"POST /drop Idempotency-Key", "outcome_unknown", 1},
		{"POST /drop X-Idempotency-Key", "outcome_unknown", 1},
		{"GET /drop", "outcome_unknown", 1},
		{"POST /drop?down Idempotency-Key", "outcome_unknown", 1},
		{"POST /redirect", "outcome_unknown", 0},
		{"POST /close?down, POST /close?down, POST /redirect?down", "outcome_unknown", 0},
		{"GET /close?down, GET /close?down, GET /redirect?down", "outcome_unknown", 0},

		// A handler is free to make other requests, and to say what it knows.
		{"POST /a Idempotency-Key, POST /b Idempotency-Key, GET /c", "succeeded", 0},
		{"POST /drop, POST /other Idempotency-Key", "succeeded", 1},
		{"POST /token, POST /busy", "retried", 0},
		{"GET /a?down, GET /b?down, GET /c?down, POST /pay", "retried", 0},
	} {
		for _, ownTrace := range []bool{false, true} {
			if ownTrace && strings.HasPrefix(c.requests, "POST /drop,") {
				continue // Under one trace the next request cannot be told from a resend, and fails.
			}
			s := newService(t)
			if err := s.callTogether(t.Context(), 3); err != nil {
				t.Fatal(err)
			}
			got := stinttest.Run(t, nil, worker.AtMostOnce(calls, func(ctx context.Context, _ *worker.Job[int]) (err error) {
				if ownTrace {
					ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GetConn: func(string) {}})
				}
				for line := range strings.SplitSeq(c.requests, ",") {
					err = s.call(ctx, line)
				}
				return err
			}), 0)
			if fate := cmp.Or(string(got.Reason), string(got.Kind)); fate != c.want || s.drops.Load() != c.drops {
				t.Errorf("%s, own trace %v: got %s (%v) and %d sends, want %s and %d", c.requests, ownTrace, fate, got.Err, s.drops.Load(), c.want, c.drops)
			}
		}
	}
}

func TestAtMostOnceAllowsRequestsAtOnce(t *testing.T) {
	t.Parallel()
	s := newService(t)
	var traced atomic.Int32
	got := stinttest.Run(t, nil, worker.AtMostOnce(calls, func(ctx context.Context, _ *worker.Job[int]) error {
		own := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { traced.Add(1) }})
		return errors.Join(s.callTogether(ctx, 5), s.callTogether(ctx, 5), s.callTogether(own, 5))
	}), 0)
	if got.Err != nil || traced.Load() != 5 {
		t.Errorf("got %v, and the handler's trace saw %d requests of 5", got.Err, traced.Load())
	}
}

func TestAtLeastOnceIsFlaggedAfterARedirectOrAResend(t *testing.T) {
	t.Parallel()
	for _, line := range []string{"POST /redirect", "POST /drop?down Idempotency-Key"} {
		s := newService(t)
		got := stinttest.Run(t, nil, worker.AtLeastOnce(calls, func(ctx context.Context, _ *worker.Job[int]) error {
			return errors.Join(s.call(ctx, "GET /"), s.call(ctx, line))
		}), 0)
		if got.Kind != worker.EventRetried || !got.PossibleDuplicate {
			t.Errorf("%s: got %+v", line, got)
		}
	}
}

func TestAnOutsideSuccessOutlivesItsResult(t *testing.T) {
	t.Parallel()
	for _, result := range []any{strings.Repeat("x", 1<<20), "a\x00b", make(chan int)} {
		got := stinttest.Run(t, nil, worker.AtMostOnce(calls, func(_ context.Context, job *worker.Job[int]) error {
			job.SetResult(result)
			return nil
		}), 0)
		if got.Kind != worker.EventSucceeded || !strings.HasPrefix(string(got.Result), `"[cut: `) {
			t.Errorf("a %T: got %+v", result, got)
		}
	}
}
