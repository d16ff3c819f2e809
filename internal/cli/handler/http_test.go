package handler

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"
	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/worker"
)

func serve(t *testing.T, handler http.HandlerFunc) *url.URL {
	t.Helper()
	return urlOf(t, httptest.NewServer(handler))
}

func urlOf(t *testing.T, server *httptest.Server) *url.URL {
	t.Helper()
	t.Cleanup(server.Close)
	u, err := url.Parse(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	return u
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func declaring(charset string, status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/plain; charset="+charset)
		answer(status, body)(w, r)
	}
}

func stall(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if status != 0 {
			w.WriteHeader(status)
			w.(http.Flusher).Flush()
		}
		<-r.Context().Done()
	}
}

func endless(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		for chunk := []byte(strings.Repeat("x", 1<<16)); ; {
			if _, err := w.Write(chunk); err != nil {
				return
			}
		}
	}
}

func TestHTTPOutcomes(t *testing.T) {
	t.Parallel()
	var followed atomic.Bool
	page := serve(t, func(http.ResponseWriter, *http.Request) { followed.Store(true) })
	redirect := func(status int) http.HandlerFunc { return http.RedirectHandler(page.String(), status).ServeHTTP }
	const short = 2 * time.Second
	cases := []struct {
		name                    string
		server                  http.HandlerFunc
		timeout                 time.Duration
		atLeastOnce, atMostOnce string
		detail                  string
	}{
		{"json", answer(200, `{"a":1}`), time.Minute, "succeeded", "succeeded", ` {"a": 1}`},
		{"text", answer(201, "sent\n"), time.Minute, "succeeded", "succeeded", ` "sent"`},
		{"binary", answer(200, "a\x00\xffb"), time.Minute, "succeeded", "succeeded", ` "a��b"`},
		{"JSON that jsonb refuses", answer(200, `"\u0000"`), time.Minute, "succeeded", "succeeded", ` "\"\\u0000\""`},
		{"Latin-1", declaring("ISO-8859-1", 200, "caf\xe9"), time.Minute, "succeeded", "succeeded", ` "café"`},
		{"JSON in UTF-16", declaring("utf-16", 200, "\xfe\xff\x00[\x00\"\x20\xac\x00\"\x00]"), time.Minute, "succeeded", "succeeded", ` ["€"]`},
		{"an error in Shift JIS", declaring("Shift_JIS", 400, "\x93\xfa\x96\x7b"), time.Minute, "permanent", "permanent", " HTTP 400 Bad Request: 日本"},
		{"an unknown charset", declaring("utf8mb4", 200, "café"), time.Minute, "succeeded", "succeeded", ` "café"`},
		{"an echoed secret", answer(200, `{"seen": "Bearer `+token+`"}`), time.Minute, "succeeded", "succeeded", ` {"seen": "Bearer ${TOKEN}"}`},
		{"empty", answer(204, ""), time.Minute, "succeeded", "succeeded", ""},
		{"endless success", endless(200), time.Minute, "succeeded", "succeeded", ` "` + cutMark + strings.Repeat("x", cutLength) + `"`},
		{"stalled success", stall(200), short, "succeeded", "succeeded", ""},
		{"301", redirect(301), time.Minute, "scheduled", "outcome_unknown", " HTTP 301 Moved Permanently: redirects are not followed"},
		{"302", redirect(302), time.Minute, "scheduled", "outcome_unknown", " HTTP 302 Found: redirects are not followed"},
		{"307", redirect(307), time.Minute, "scheduled", "outcome_unknown", " HTTP 307"},
		{"401", answer(401, "bad "+token), time.Minute, "scheduled", "permanent", " HTTP 401 Unauthorized: bad ${TOKEN}"},
		{"secret at the cut", answer(400, strings.Repeat("x", maxExcerpt-8)+token+"y"), time.Minute, "permanent", "permanent", " HTTP 400 Bad Request: " + strings.Repeat("x", maxExcerpt-8) + "${TOKEN}…"},
		{"stalled 404", stall(404), time.Minute, "scheduled", "permanent", " HTTP 404 Not Found"},
		{"408", answer(408, ""), time.Minute, "scheduled", "outcome_unknown", " HTTP 408"},
		{"429", answer(429, ""), time.Minute, "scheduled", "scheduled", " HTTP 429"},
		{"endless 500", endless(500), time.Minute, "scheduled", "outcome_unknown", " HTTP 500 Internal Server Error: xxx"},
		{"silence", stall(0), short, "scheduled", "outcome_unknown", " timed out after 2s"},
	}
	pool := testdb.New(t)
	var handlers []worker.Handler
	ids := map[string]int64{}
	for _, c := range cases {
		for _, once := range []bool{false, true} {
			queue, h := fmt.Sprint(c.name, once), &HTTP{URL: serve(t, c.server), Guarantee: onceIf[once], Secrets: secrets()}
			ids[queue] = enqueue(t, pool, queue, "{}")
			handlers = append(handlers, h.Handler(queue, slowRetry, worker.Timeout(c.timeout)))
		}
	}
	drain(t, pool, handlers...)
	for _, c := range cases {
		for once, want := range map[bool]string{false: c.atLeastOnce + c.detail, true: c.atMostOnce + c.detail} {
			got := outcome(t, pool, ids[fmt.Sprint(c.name, once)])
			if !strings.HasPrefix(got, want) || strings.HasPrefix(want, "succeeded") && got != want {
				t.Errorf("%s, at most once %v:\n got %.200s\nwant %.200s", c.name, once, got, want)
			}
		}
	}
	if followed.Load() {
		t.Error("a redirect was followed")
	}
}

func TestHTTPRequestIsSignedAndNamesItsJob(t *testing.T) {
	t.Parallel()
	var signers []*webhooks.Webhook
	keys := []string{"whsec_" + strings.Repeat("b2xk", 8), strings.Repeat("bmV3", 8)}
	for _, key := range keys {
		signer, err := webhooks.NewWebhook(key)
		if err != nil {
			t.Fatal(err)
		}
		signers = append(signers, signer)
	}
	seen := make(chan http.Header, 2)
	target := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		for _, verifier := range signers {
			if err := verifier.Verify(body, r.Header); err != nil {
				t.Error(err)
			}
		}
		if user, password, _ := r.BasicAuth(); r.Method != http.MethodPost || string(body) != `{"url": "/é"}` || r.URL.Path != "/" || user+password != "ab" {
			t.Errorf("got %s %s from %s:%s with %s", r.Method, r.URL, user, password, body)
		}
		if seen <- r.Header; r.Header.Get("Stint-Attempt") == "1" {
			w.WriteHeader(http.StatusBadGateway)
		}
	})
	target.User = url.UserPassword("a", "b")
	pool := testdb.New(t)
	id := testdb.Value[int64](t, pool, `SELECT stint.enqueue('q', '{"url": "/é"}', correlation_id => E'é%\r\nX: y')`)
	h := (&HTTP{URL: target, SigningSecrets: keys, Header: http.Header{"X-Team": {"billing"}}}).Handler("q", slowRetry)
	drain(t, pool, h)
	testdb.Exec(t, pool, `UPDATE stint.jobs SET run_at = now()`)
	drain(t, pool, h)

	if len(seen) != 2 {
		t.Fatalf("got %d requests, want 2", len(seen))
	}
	first, second := <-seen, <-seen
	key := first.Get("Idempotency-Key")
	if len(key) != 36 || first.Get("Stint-Possible-Duplicate") != "" {
		t.Errorf("the first request has %v", first)
	}
	for name, want := range map[string]string{
		"Idempotency-Key": key, "Webhook-Id": key, "Stint-Job-Id": strconv.FormatInt(id, 10), "Stint-Attempt": "2", "Stint-Queue": "q",
		"Stint-Correlation-Id": "%C3%A9%25%0D%0AX:%20y", "Stint-Possible-Duplicate": "true", "X-Team": "billing", "Content-Type": "application/json",
	} {
		if got := second.Get(name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}

func TestHTTPIsNotResentWhenAKeptAliveConnectionCloses(t *testing.T) {
	t.Parallel()
	var client atomic.Value
	var requests atomic.Int32
	target := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if requests.Add(1); client.Swap(r.RemoteAddr) == r.RemoteAddr {
			panic(http.ErrAbortHandler)
		}
	})
	pool := testdb.New(t)
	const total = 6
	for range total {
		enqueue(t, pool, "q", "{}")
	}
	drain(t, pool, (&HTTP{URL: target, Guarantee: "at-most-once"}).Handler("q", worker.Concurrency(1)))
	if n := requests.Load(); n != total {
		t.Errorf("%d jobs made %d requests", total, n)
	}
	if n := testdb.Value[int](t, pool, `SELECT count(*) FROM stint.dead_letters WHERE reason = 'outcome_unknown'`); n == 0 {
		t.Error("no job is outcome_unknown")
	}
}

func TestHTTPRetriesAtMostOnceWhatNeverLeft(t *testing.T) {
	t.Parallel()
	untrusted := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the request was sent") }))
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	pool := testdb.New(t)
	id := enqueue(t, pool, "q", "{}")
	drain(t, pool, (&HTTP{URL: urlOf(t, untrusted), Guarantee: "at-most-once"}).Handler("q", slowRetry))
	if got, want := outcome(t, pool, id), "scheduled the request was not sent: tls:"; !strings.HasPrefix(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestHTTPHonoursRetryAfter(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	// The backoff is 4 to 5 minutes.
	minutes := map[string]int{"600": 10, "600.5": 10, "Mon, 01 Jan 2001 00:20:00 GMT": 20, "99999999999999999999": 24 * 60, "1": 4, "-5": 4, "soon": 4}
	var handlers []worker.Handler
	for value := range minutes {
		enqueue(t, pool, value, "{}")
		handlers = append(handlers, (&HTTP{URL: serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Date", "Mon, 01 Jan 2001 00:00:00 GMT")
			w.Header().Set("Retry-After", value)
			w.WriteHeader(http.StatusServiceUnavailable)
		})}).Handler(value, worker.Backoff(5*time.Minute, 5*time.Minute)))
	}
	drain(t, pool, handlers...)
	for value, want := range minutes {
		got := testdb.Value[int](t, pool, `SELECT ceil(extract(epoch FROM run_at - now()) / 60)::int FROM stint.jobs WHERE queue = $1`, value)
		if got < want-1 || got > want*5/4+1 {
			t.Errorf("Retry-After: %s waits %d minutes, want %d and up to a quarter more", value, got, want)
		}
	}
}

func TestHTTPRateLimitUsesNoAttemptForThreeDays(t *testing.T) {
	t.Parallel()
	target := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	pool := testdb.New(t)
	testdb.Exec(t, pool, `SELECT stint.enqueue('q') FROM generate_series(1, 50)`)
	testdb.Exec(t, pool, `UPDATE stint.jobs SET created_at = now() - interval '30 days'`)
	h := (&HTTP{URL: target, Guarantee: "at-most-once"}).Handler("q", worker.MaxAttempts(1))
	// again lets so many hours pass, and runs the jobs.
	again := func(hours int) string {
		testdb.Exec(t, pool, `UPDATE stint.jobs SET run_at = now(), errors = jsonb_set(errors, '{-1,started_at}',
			to_jsonb((errors -> -1 ->> 'started_at')::timestamptz - $1 * interval '1 hour'))`, hours)
		drain(t, pool, h)
		return testdb.Value[string](t, pool, `SELECT string_agg(DISTINCT concat_ws(' ', coalesce(reason, state), attempts,
			jsonb_array_length(errors), last_error), ', ') FROM stint.all_jobs`)
	}
	for _, hours := range []int{0, 40, 31} {
		if got, want := again(hours), "scheduled 0 1 HTTP 429 Too Many Requests"; got != want {
			t.Fatalf("after %d hours more: got %q, want %q", hours, got, want)
		}
	}
	if !testdb.Value[bool](t, pool, `SELECT min(run_at) > now() + '59 min' AND max(run_at) - min(run_at) > '5 min' FROM stint.jobs`) {
		t.Error("the jobs come back early, or together")
	}
	if got, want := again(2), "exhausted 1 1 HTTP 429 Too Many Requests"; got != want {
		t.Errorf("after 73 hours: got %q, want %q", got, want)
	}
	testdb.Exec(t, pool, `SELECT stint.replay(id) FROM stint.dead_letters`)
	if got := again(0); !strings.HasPrefix(got, "scheduled 0") {
		t.Errorf("after a replay: got %q", got)
	}
}

func TestAReplyIsStoredAndNotLogged(t *testing.T) {
	t.Parallel()
	target := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		http.Error(w, string(body), http.StatusBadRequest)
	})
	pool := testdb.New(t)
	id := enqueue(t, pool, "q", `"private"`)
	var logged strings.Builder
	w, err := worker.New(pool, worker.Config{Logger: new(zerolog.New(zerolog.SyncWriter(&logged)))}, (&HTTP{URL: target}).Handler("q"))
	if err == nil {
		err = w.Drain(t.Context())
	}
	if got, want := outcome(t, pool, id), `permanent HTTP 400 Bad Request: "private"`; err != nil || got != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
	if text := logged.String(); strings.Contains(text, "private") || !strings.Contains(text, "HTTP 400") {
		t.Errorf("want the status and no payload in the log:\n%s", text)
	}
}
