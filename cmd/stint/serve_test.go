package main

import (
	"bufio"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stintq/stint/internal/dev/testdb"
)

// startServe runs "stint serve" until the test ends, and returns its URL and the query of the link that it prints.
func startServe(t *testing.T, databaseURL string, env ...string) (url, query string) {
	t.Helper()
	cmd := exec.Command("stint", "serve", "--listen", "127.0.0.1:0", "--database-url", databaseURL) //nolint:noctx // stopped by a signal below
	cmd.Env = append(os.Environ(), env...)
	stderr, err := cmd.StderrPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := cmd.Process.Signal(os.Interrupt); err != nil {
			t.Error(err)
		}
		if err := cmd.Wait(); err != nil {
			t.Errorf("after an interrupt, stint serve ended with %v", err)
		}
	})
	line, _ := bufio.NewReader(stderr).ReadString('\n')
	link := regexp.MustCompile(`(http://[\d.:]+)/(\S*)`).FindStringSubmatch(line)
	if link == nil {
		t.Fatalf("stint serve began with %q, want its address", line)
	}
	return link[1], link[2]
}

func wantPage(t *testing.T, url string, code int, text string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); response.StatusCode != code || !strings.Contains(string(body), text) {
		t.Errorf("%s answered %d, want %d with %q:\n%s", url, response.StatusCode, code, text, body)
	}
}

func TestServeReportsWithNoWorker(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	testdb.Exec(t, pool, `SELECT stint.enqueue('mail', '{}')`)
	url, query := startServe(t, testdb.Role(t, pool.Config().ConnString(), "reader"))
	wantPage(t, url+"/healthz", http.StatusOK, "ok")
	wantPage(t, url+"/metrics", http.StatusOK, `stint_workers{queue="mail"} 0`)
	wantPage(t, url+"/job"+query+"&id=1", http.StatusOK, "Read-only")
}

func TestServeStartsWithoutItsDatabase(t *testing.T) {
	t.Parallel()
	url, _ := startServe(t, "host="+t.TempDir())
	wantPage(t, url+"/healthz", http.StatusServiceUnavailable, "cannot be read")
	wantPage(t, url+"/metrics", http.StatusOK, "stint_up 0")
}

func TestServePasswordGuardsOnlyTheDashboard(t *testing.T) {
	t.Parallel()
	url, query := startServe(t, testdb.URL(t), passwordVariable+"=right")
	if query != "" {
		t.Errorf("with a password, the link has %s", query)
	}
	wantPage(t, url+"/", http.StatusUnauthorized, "Sign in")
	wantPage(t, strings.Replace(url, "//", "//on-call:right@", 1), http.StatusOK, "No jobs yet")
	wantPage(t, url+"/metrics", http.StatusOK, "stint_up 1")
	wantPage(t, url+"/healthz", http.StatusOK, "ok")
}

func TestServeBehindAProxyNeedsItsLink(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	testdb.Exec(t, pool, `SELECT stint.enqueue('mail', '{"to": "ann@example.com"}')`)
	url, query := startServe(t, pool.Config().ConnString())
	// Like nginx at its defaults, it sends a loopback Host, so its visitors look local.
	proxy := httptest.NewServer(http.StripPrefix("/ops", &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host, r.Out.Host = "http", strings.TrimPrefix(url, "http://"), ""
	}}))
	defer proxy.Close()
	wantPage(t, proxy.URL+"/ops/job?id=1", http.StatusUnauthorized, "the link that stint printed")
	wantPage(t, proxy.URL+"/ops/metrics", http.StatusOK, "stint_up 1")
	wantPage(t, proxy.URL+"/ops/healthz", http.StatusOK, "ok")

	browser := proxy.Client()
	browser.Jar, _ = cookiejar.New(nil)
	for _, page := range []string{"/ops/job" + query + "&id=1", "/ops/job?id=1"} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, proxy.URL+page, nil)
		if err != nil {
			t.Fatal(err)
		}
		request.Header.Set("Accept", "text/html")
		response, err := browser.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(response.Body)
		response.Body.Close()
		if at := response.Request.URL.RequestURI(); at != "/ops/job?id=1" || !strings.Contains(string(body), "ann@example.com") {
			t.Errorf("%s led to %s, which answered %d:\n%s", page, at, response.StatusCode, body)
		}
	}
}
