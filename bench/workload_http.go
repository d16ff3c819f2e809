package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"

	"github.com/stintq/stint/internal/cli/handler"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

const (
	handlerHTTP = "http"
	// httpConcurrency is what stint work has by default.
	httpConcurrency = 100
)

func init() {
	stintHandlers[handlerHTTP] = func(q jobs.Queue[payload], s spec, mark func(int)) worker.Handler {
		endpoint, err := url.Parse(s.Endpoint)
		if err != nil {
			fatal(err)
		}
		return (&handler.HTTP{URL: endpoint, SigningSecrets: []string{strings.Repeat("c2Vj", 11)}}).Handler(q.Name(), marking(mark))
	}
	register(workload{
		name:    "http",
		title:   "A POST a job to a local server, from the http handler of stint work",
		order:   95,
		cases:   []benchCase{{system: stint, run: withEndpoint(httpHandler)}, {system: bareClient, run: withEndpoint(bareRequests)}},
		targets: []target{faster("http/stint", 0.5, "http/client")},
	})
}

// withEndpoint gives post a server in the harness's process, and checks that it got each of total jobs once.
func withEndpoint(post func(*trial, spec) (total int, err error)) func(*trial) error {
	return func(t *trial) error {
		var mu sync.Mutex
		var received reply
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			var p payload
			if err := json.NewDecoder(r.Body).Decode(&p); err != nil {
				w.WriteHeader(http.StatusBadRequest)
				return
			}
			mu.Lock()
			defer mu.Unlock()
			received.Seen.add(p.N)
			received.Count++
		}))
		total, err := post(t, spec{Handler: handlerHTTP, Endpoint: server.URL, settings: settings{Concurrency: httpConcurrency}})
		server.Close()
		if err != nil {
			return err
		}
		return checkOnce(total, 0, received)
	}
}

func httpHandler(t *trial, s spec) (int, error) {
	total := t.size(50_000)
	return total, t.drain(backlog{jobs: total}, s, 0)
}

func bareRequests(t *trial, s spec) (int, error) {
	if err := t.prepare(backlog{}); err != nil {
		return 0, err
	}
	clients, err := t.workers(s)
	if err != nil {
		return 0, err
	}
	start := time.Now()
	if _, _, err := clients.ask(opWork); err != nil {
		return 0, err
	}
	if _, err := t.awaitHandled(clients, t.size(50_000), nil); err != nil {
		return 0, err
	}
	_, total, err := clients.ask(opStop)
	if err != nil {
		return 0, err
	}
	return total, t.setRate(total, time.Since(start))
}

// bareClient is no queue at all: it posts payloads as fast as the server takes them.
var bareClient = &system{
	name:   "client",
	title:  "a bare Go client",
	driver: "client",
	open:   func(s spec, _ *pgxpool.Pool) (driver, error) { return clientDriver{spec: s}, nil },
}

type clientDriver struct {
	bareDriver
	spec spec
}

func (d clientDriver) work(ctx context.Context, mark func(int)) error {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: d.spec.Concurrency}}
	var next atomic.Int64
	var posters errgroup.Group
	for range d.spec.Concurrency {
		posters.Go(func() error {
			for ctx.Err() == nil {
				n := int(next.Add(1) - 1)
				response, err := client.Post(d.spec.Endpoint, "application/json", strings.NewReader(fmt.Sprintf(`{"n": %d}`, n)))
				if err != nil {
					return err
				}
				_, _ = io.Copy(io.Discard, response.Body)
				_ = response.Body.Close()
				mark(n)
			}
			return nil
		})
	}
	return posters.Wait()
}
