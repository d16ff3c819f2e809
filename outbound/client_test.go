package outbound_test

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/outbound"
	"github.com/stintq/stint/stinttest"
	"github.com/stintq/stint/worker"
)

var queue = jobs.NewQueue[int]("q")

// fate runs fn as a handler. It says what becomes of the job, and "flagged" if a retry is a possible duplicate.
func fate(t *testing.T, atMostOnce bool, fn func(context.Context) error) (string, error) {
	t.Helper()
	form := worker.AtLeastOnce[int]
	if atMostOnce {
		form = worker.AtMostOnce[int]
	}
	got := stinttest.Run(t, nil, form(queue, func(ctx context.Context, _ *worker.Job[int]) error { return fn(ctx) }), 0)
	if got.Kind == worker.EventRetried && got.PossibleDuplicate {
		return "flagged", got.Err
	}
	return cmp.Or(string(got.Reason), string(got.Kind)), got.Err
}

func closing(reply *http.Response, err error) error {
	if err != nil {
		return err
	}
	return reply.Body.Close()
}

func post(ctx context.Context, c *outbound.Client, url string) error {
	return closing(c.Post(ctx, url, "key", 1))
}

// serveStatuses answers with the status in the path, and any Retry-After in the query.
func serveStatuses(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.URL.Path[1:])
		w.Header()["Retry-After"] = r.URL.Query()["after"]
		w.WriteHeader(status)
	}))
	t.Cleanup(server.Close)
	return server.URL + "/"
}

func TestWhatEachStatusMeans(t *testing.T) {
	t.Parallel()
	url := serveStatuses(t)
	client := &outbound.Client{RetryStatuses: []int{423, 503, 504}, PermanentStatuses: []int{501}}
	for path, want := range map[string][2]string{
		"201":         {"succeeded", "succeeded"},
		"303":         {"flagged", "outcome_unknown"},
		"400":         {"permanent", "permanent"},
		"401":         {"retried", "permanent"},
		"403":         {"permanent", "permanent"},
		"403?after=1": {"retried", "permanent"},
		"404":         {"retried", "permanent"},
		"408":         {"flagged", "outcome_unknown"},
		"409":         {"flagged", "permanent"},
		"409?after=1": {"flagged", "outcome_unknown"},
		"421":         {"retried", "retried"},
		"423":         {"flagged", "retried"},
		"425":         {"retried", "retried"},
		"429":         {"retried", "retried"},
		"429?after=0": {"snoozed", "snoozed"},
		"500?after=1": {"flagged", "outcome_unknown"},
		"501":         {"permanent", "permanent"},
		"503":         {"flagged", "retried"},
		"504":         {"flagged", "outcome_unknown"},
	} {
		for i, once := range []bool{false, true} {
			got, err := fate(t, once, func(ctx context.Context) error { return post(ctx, client, url+path) })
			if got != want[i] {
				t.Errorf("%s, at most once %v: got %s (%v), want %s", path, once, got, err, want[i])
			}
			if status, ok := errors.AsType[*outbound.StatusError](err); err != nil && (!ok || strconv.Itoa(status.StatusCode) != path[:3]) {
				t.Errorf("%s: %v has no such StatusError", path, err)
			}
		}
	}
}

func TestAVerdictOnOneRequestIsNotTakenForTheJobs(t *testing.T) {
	t.Parallel()
	url, client := serveStatuses(t), new(outbound.Client)
	asIs := func(err error) error { return err }
	for _, c := range []struct {
		method, first, second string
		wrap                  func(error) error
		want                  [2]string
	}{
		{"POST", "200", "429", asIs, [2]string{"flagged", "outcome_unknown"}},
		{"POST", "500", "429", asIs, [2]string{"flagged", "outcome_unknown"}},
		{"POST", "200", "429?after=1", asIs, [2]string{"snoozed", "outcome_unknown"}},
		{"POST", "200", "400", asIs, [2]string{"permanent", "outcome_unknown"}},
		{"DELETE", "200", "429", asIs, [2]string{"flagged", "outcome_unknown"}},
		{"GET", "200", "429", asIs, [2]string{"retried", "retried"}},
		{"POST", "429", "429", asIs, [2]string{"retried", "retried"}},
		{"POST", "200", "429", worker.NotSent, [2]string{"retried", "retried"}},
		{"POST", "200", "400", worker.Permanent, [2]string{"permanent", "permanent"}},
	} {
		for i, once := range []bool{false, true} {
			got, err := fate(t, once, func(ctx context.Context) error {
				request, _ := http.NewRequestWithContext(ctx, c.method, url+c.first, nil)
				_ = closing(client.Do(request))
				return c.wrap(post(ctx, client, url+c.second))
			})
			if got != c.want[i] {
				t.Errorf("%s %s, then %s, at most once %v: got %s (%v), want %s", c.method, c.first, c.second, once, got, err, c.want[i])
			}
		}
	}
}

func TestARequestIsSentOnceWhenAKeptAliveConnectionBreaks(t *testing.T) {
	t.Parallel()
	for _, body := range []string{"1", ""} {
		var arrived atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if _, _ = io.Copy(io.Discard, r.Body); r.Method == http.MethodPost && arrived.Add(1) == 1 {
				panic(http.ErrAbortHandler)
			}
		}))
		defer server.Close()
		client := new(outbound.Client)
		got, err := fate(t, true, func(ctx context.Context) error {
			warm, _ := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)
			request, _ := http.NewRequestWithContext(ctx, http.MethodPost, server.URL, strings.NewReader(body))
			request.Header.Set("Idempotency-Key", "key")
			return errors.Join(closing(client.Do(warm)), closing(client.Do(request)))
		})
		if got != "outcome_unknown" || arrived.Load() != 1 {
			t.Errorf("with the body %q: got %s (%v), and %d requests", body, got, err, arrived.Load())
		}
	}
}

func TestAURLKeepsItsEscapesAndGetsThoseItLacks(t *testing.T) {
	t.Parallel()
	seen := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { seen <- r.RequestURI }))
	defer server.Close()
	for typed, want := range map[string]string{
		"/a%2Fb/é?who=Zoë":             "/a%2Fb/%C3%A9?who=Zo%C3%AB",
		"/a%2fb/{x}|y%3F#é":            "/a%2fb/%7Bx%7D%7Cy%3F",
		"/é?a=b%26c+d&z[]=1&p=100%":    "/%C3%A9?a=b%26c+d&z[]=1&p=100%25",
		`/a;b=c/@:,?q={"a":"<😀>"}&e=?`: "/a;b=c/@:,?q=%7B%22a%22:%22%3C%F0%9F%98%80%3E%22%7D&e=?",
	} {
		if err := post(t.Context(), new(outbound.Client), server.URL+typed); err != nil {
			t.Fatal(err)
		}
		if got := <-seen; got != want {
			t.Errorf("%s was sent as %s, want %s", typed, got, want)
		}
	}
}
