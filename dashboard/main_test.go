package dashboard_test

import (
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/dashboard"
	"github.com/stintq/stint/internal/dev/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

// site is a dashboard with no more access than it needs, and its database's owner.
type site struct {
	t       *testing.T
	pool    *pgxpool.Pool
	handler http.Handler
}

func newSite(t *testing.T, config dashboard.Config) *site {
	t.Helper()
	databaseURL, access := testdb.URL(t), "reader"
	if config.AllowChanges {
		access = "operator"
	}
	return &site{t, testdb.Connect(t, databaseURL), dashboard.New(testdb.Connect(t, testdb.Role(t, databaseURL, access)), config)}
}

func (s *site) exec(sql string, args ...any) {
	s.t.Helper()
	testdb.Exec(s.t, s.pool, sql, args...)
}

// bury makes n dead letters.
func (s *site) bury(n int, queue, reason, message string) {
	s.t.Helper()
	s.exec(`SELECT stint.enqueue($1, jsonb_build_object('n', n)) FROM generate_series(1, $2::integer) AS n`, queue, n)
	testdb.Bury(s.t, s.pool, queue, reason, message)
}

// wantStates checks every job's state, in order of id.
func (s *site) wantStates(want string) {
	s.t.Helper()
	if got := testdb.Value[string](s.t, s.pool, `SELECT string_agg(state, ' ' ORDER BY id) FROM stint.all_jobs`); got != want {
		s.t.Errorf("the jobs are %q, want %q", got, want)
	}
}

type answer struct {
	*httptest.ResponseRecorder
	t      *testing.T
	target string
}

func (s *site) request(method, target string, form url.Values) *http.Request {
	r := httptest.NewRequestWithContext(s.t.Context(), method, "/"+strings.TrimPrefix(target, "./"), strings.NewReader(form.Encode()))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return r
}

func (s *site) send(r *http.Request) answer {
	a := answer{httptest.NewRecorder(), s.t, r.Method + " " + r.RequestURI}
	s.handler.ServeHTTP(a, r)
	return a
}

func (s *site) get(target string) answer { return s.send(s.request(http.MethodGet, target, nil)) }

func (s *site) post(target string, form url.Values) answer {
	return s.send(s.request(http.MethodPost, target, form))
}

// follow opens the page that a change leads to, and stays on it for as long as it shows a run that is going.
func (s *site) follow(a answer) answer {
	s.t.Helper()
	location := a.want(http.StatusSeeOther).Header().Get("Location")
	if _, token, isRun := strings.Cut(location, "./run?id="); isRun {
		testdb.Await(s.t, s.pool, `SELECT outcome @> '{"run": {"Ended": true}}' FROM stint._forms WHERE token = $1`, token)
	}
	return s.get(location)
}

func (s *site) submit(target string, form url.Values) answer {
	s.t.Helper()
	return s.follow(s.post(target, form))
}

// want checks the status, and that the page has each text.
func (a answer) want(status int, texts ...string) answer {
	a.t.Helper()
	if a.Code != status {
		a.t.Fatalf("%s answered %d, want %d:\n%s", a.target, a.Code, status, a.Body)
	}
	for _, text := range texts {
		if !strings.Contains(html.UnescapeString(a.Body.String()), text) {
			a.t.Errorf("%s lacks %q:\n%s", a.target, text, a.Body)
		}
	}
	return a
}

func (a answer) wantNo(source string) {
	a.t.Helper()
	if strings.Contains(a.Body.String(), source) {
		a.t.Errorf("%s has %q:\n%s", a.target, source, a.Body)
	}
}

// all returns what the pattern's group matches, each time.
func (a answer) all(pattern string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(a.Body.String(), -1) {
		found = append(found, html.UnescapeString(match[1]))
	}
	return found
}

// form returns where the page's first form of a change is sent, of those whose address starts so.
func (a answer) form(start ...string) string {
	a.t.Helper()
	actions := a.want(http.StatusOK).all(`method="post" action="(\./` + strings.Join(start, "") + `[^"]*)"`)
	if len(actions) == 0 {
		a.t.Fatalf("%s has no form:\n%s", a.target, a.Body)
	}
	return actions[0]
}

// crawl follows every link from the overview, and expects each to answer.
func (s *site) crawl(visit func(answer)) {
	s.t.Helper()
	seen := map[string]bool{"./": true}
	for todo := []string{"./"}; len(todo) > 0; todo = todo[1:] {
		a := s.get(todo[0]).want(http.StatusOK)
		visit(a)
		for _, link := range a.all(`(?:href|src)="([^"]*)"`) {
			if !strings.HasPrefix(link, "./") && link != "#main" && !strings.Contains(link, "/runbook.md#") {
				s.t.Errorf("%s links to %q, which would leave a prefix", a.target, link)
			} else if strings.HasPrefix(link, "./") && !seen[link] {
				seen[link], todo = true, append(todo, link)
			}
		}
	}
}
