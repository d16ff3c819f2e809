package dashboard_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stintq/stint/dashboard"
	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/schedule"
)

const markup = `"'><blink>&../?#`

// fill puts markup wherever a user's text goes, and "secret" in all that HidePayloads covers.
func (s *site) fill() {
	const enqueue = `SELECT stint.enqueue($1, jsonb_build_object($1::text, 'secret'), idempotency_key => $1 || $2::text, correlation_id => $1,
		metadata => jsonb_build_object('secret', $1::text), tenant => $1)`
	s.exec(enqueue, markup, "1")
	testdb.Succeed(s.t, s.pool, markup, `"secret <blink>"`)
	s.exec(enqueue, markup, "2")
	s.exec(enqueue, markup, "3")
	testdb.Bury(s.t, s.pool, markup, "outcome_unknown", markup)
	s.exec(`UPDATE stint.dead_letters SET checkpoint = '"secret <blink>"'`)
	s.exec(`SELECT stint.replay(3, payload => '"secret"', force => true, note => $1)`, markup)
	s.exec(`SELECT stint.configure_queue($1, jsonb_build_object('owner', $1::text, 'limit_group', $1::text, 'rate', 2.5))`, markup)
	s.exec(`INSERT INTO stint.workers (id, name, queues, handlers, concurrency, running, started_at, seen_at, expires_at)
		VALUES (1, $1, ARRAY[$1], jsonb_build_object($1::text, '{}'::jsonb), 4, jsonb_build_object($1::text, 1), now(), now(), now())`, markup)
	s.exec(`INSERT INTO stint.logs (job_id, attempt, started_at, text, _token) VALUES (2, 1, now(), 'secret <blink>', 1)`)
	s.exec(`SELECT stint.configure_tenant($1, $1, '{"paused": true}')`, markup)
	s.exec(`SELECT stint.enqueue($1, options => '{"after": [2, 3]}')`, markup)
	s.exec(`SELECT stint.continue_bulk(stint.plan_bulk('reschedule', '{"payload": {"k": "secret"}}', '{"priority": 1}'))`)
	s.suspend(markup, markup)
	if _, err := schedule.Set(s.t.Context(), s.pool, schedule.Schedule{Name: markup, Cron: "@daily", Queue: markup, Payload: "secret " + markup}); err != nil {
		s.t.Fatal(err)
	}
}

// suspend makes a flow in the queue "flows" that has one step on record, and waits for a signal.
func (s *site) suspend(step, signal string) {
	s.exec(`SELECT stint.enqueue('flows')`)
	s.exec(`SELECT stint._save_flow(id, _lease_token, jsonb_build_array(
			jsonb_build_object('seq', 1, 'name', $2::text, 'kind', 'step', 'state', 'done', 'result', 'secret <blink>',
			                   'undo_queue', $2::text, 'undo_payload', '"secret"'),
			jsonb_build_object('seq', 2, 'name', 'wait', 'kind', 'await', 'state', 'waiting', 'signals', ARRAY[$3::text])), 2, false)
		FROM stint.jobs WHERE id = ANY ($1)`, testdb.Lease(s.t, s.pool, "flows"), step, signal)
}

func TestEveryPageKeepsTextAsText(t *testing.T) {
	t.Parallel()
	s := newSite(t, dashboard.Config{AllowChanges: true})
	s.fill()
	inline := regexp.MustCompile(`<style|<script>|\sstyle=|\son[a-z]+=|ZgotmplZ|%!|NaN`)
	shown := map[string]bool{}
	s.crawl(func(a answer) {
		a.wantNo("<blink")
		if strings.HasPrefix(a.Header().Get("Content-Type"), "text/html") && inline.Match(a.Body.Bytes()) {
			t.Errorf("%s has %q", a.target, inline.Find(a.Body.Bytes()))
		}
		if policy := a.Header().Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s has the policy %q", a.target, policy)
		}
		if page, _, _ := strings.Cut(a.target, "?"); strings.Contains(a.Body.String(), "&lt;blink") {
			shown[page] = true
		}
	})
	for _, page := range strings.Split(" queue jobs job dead replay repair resolve discard schedules workers audit step bulk", " ") {
		if !shown["GET /"+page] {
			t.Errorf("the markup was never shown on /%s", page)
		}
	}
}

func TestHidePayloads(t *testing.T) {
	t.Parallel()
	s := newSite(t, dashboard.Config{AllowChanges: true, HidePayloads: true})
	s.fill()
	s.crawl(func(a answer) { a.wantNo("secret") })
	s.get("repair?id=2").want(http.StatusForbidden, "hides payloads")
	s.get(`jobs?payload="secret"`).want(http.StatusForbidden, "cannot filter")
	s.post("step?id=5&seq=1&result=1", nil).want(http.StatusForbidden, "hides results")
}

func TestReadOnlyByDefault(t *testing.T) {
	t.Parallel()
	s := newSite(t, dashboard.Config{})
	s.fill()
	s.crawl(func(a answer) { a.wantNo(`method="post"`) })
	// The owner's role could make each change, so it is the dashboard that refuses.
	s.handler = dashboard.New(s.pool, dashboard.Config{})
	for _, action := range strings.Fields("replay repair resolve discard cancel pause resume pause-schedule resume-schedule run-schedule " +
		"pause-tenant resume-tenant reschedule signal step bulk stop") {
		s.post(action+"?id=3&name=a", nil).want(http.StatusForbidden, "--allow-changes")
	}
	s.wantStates("succeeded dead ready waiting waiting")
}

func TestChangesNeedAPostFromTheSameOrigin(t *testing.T) {
	t.Parallel()
	s := newSite(t, dashboard.Config{AllowChanges: true})
	s.exec(`SELECT stint.enqueue('mail', '{}')`)
	s.get("cancel?id=1").want(http.StatusNotFound)
	s.send(s.request(http.MethodPut, "cancel?id=1", nil)).want(http.StatusMethodNotAllowed)
	for _, header := range [][2]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "https://other.example"}} {
		r := s.request(http.MethodPost, "cancel?id=1", nil)
		r.Header.Set(header[0], header[1])
		s.send(r).want(http.StatusForbidden, "another site")
	}
	s.wantStates("ready")
	s.submit(s.get("job?id=1").form("cancel"), nil).want(http.StatusOK, "was cancelled")
	s.wantStates("cancelled")
}

func TestMountsUnderAPrefix(t *testing.T) {
	t.Parallel()
	s := newSite(t, dashboard.Config{})
	plain := s.handler
	for _, s.handler = range []http.Handler{plain, http.StripPrefix("/admin/jobs/", plain), http.StripPrefix("/admin/jobs", plain)} {
		s.get("admin/jobs/").want(http.StatusOK, "<h1>Overview")
		s.get("admin/jobs/workers").want(http.StatusOK, "<h1>Workers")
		s.get("admin/jobs/stint.css").want(http.StatusOK, ":root")
	}
	if got := s.get("admin/jobs").want(http.StatusSeeOther).Header().Get("Location"); got != "./jobs/" {
		t.Errorf("the prefix with no slash leads to %q", got)
	}
}

func TestEmptyPagesSayWhatToDo(t *testing.T) {
	t.Parallel()
	s := newSite(t, dashboard.Config{})
	for page, text := range map[string]string{
		"": "stint enqueue", "jobs": "stint enqueue", "schedules": "stint schedule set", "workers": "stint work",
		"dead": "No dead letters", "audit?action=replay": "No entries",
	} {
		s.get(page).want(http.StatusOK, text)
	}
}

func TestBadAddressesNameTheirFault(t *testing.T) {
	t.Parallel()
	s := newSite(t, dashboard.Config{AllowChanges: true})
	s.exec(`SELECT stint.enqueue('a')`)
	for _, page := range strings.Fields(`job?id=x jobs?state=done jobs?after=x jobs?q=%00 queue queue?name=%ff queue?name=a&span=year jobs?payload={ jobs?since=x bulk?do=cancel bulk?do=x&queue=a
		dead?reason=x dead?error=%00 audit?job=x audit?action=%ff repair?queue=a`) {
		s.get(page).want(http.StatusBadRequest)
	}
	s.get("job?id=9").want(http.StatusNotFound, "no job 9")
	s.get("nothing").want(http.StatusNotFound)
	s.get("?done=Call+this+number").want(http.StatusOK).wantNo("Call")
}

func TestSaysWhatIsWrongWithTheDatabase(t *testing.T) {
	t.Parallel()
	s := &site{t: t, handler: dashboard.New(testdb.Connect(t, "host="+t.TempDir()), dashboard.Config{})}
	s.get("jobs").want(http.StatusServiceUnavailable, "not answering", "data-live")

	s.handler = dashboard.New(testdb.Connect(t, testdb.Empty(t)), dashboard.Config{})
	s.get("").want(http.StatusOK, "not installed", "stint migrate").wantNo("stint enqueue")
	s.get("jobs").want(http.StatusInternalServerError, "stint migrate")
}

func TestJobsAreFoundAndPaged(t *testing.T) {
	t.Parallel()
	s := newSite(t, dashboard.Config{})
	s.exec(`SELECT stint.enqueue('mail', '{"id": 123456789012345678901234567890}', idempotency_key => 'key-' || n) FROM generate_series(1, 51) AS n`)
	first := s.get("jobs?queue=mail&state=ready").want(http.StatusOK, "123456789012345678901234567890")
	second := s.get(first.all(`rel="next" href="([^"]*)"`)[0])
	for page, want := range map[answer]string{second: "51", s.get("jobs?q=+key-7+"): "7", s.get("jobs?state=dead"): ""} {
		if got := strings.Join(page.all(`job\?id=(\d+)`), " "); got != want {
			t.Errorf("%s lists %q, want %q", page.target, got, want)
		}
	}
	s.get("job?id=7").want(http.StatusOK, "123456789012345678901234567890", "key-7", "enqueued")
}

func TestOptionsAndSettingsAreShown(t *testing.T) {
	t.Parallel()
	s := newSite(t, dashboard.Config{})
	s.exec(`SELECT stint.enqueue('mail', options => '{"expires_at": "2100-06-15T12:00:00Z"}')`)
	s.get("job?id=1").want(http.StatusOK, "<dt>Expires at<dd><code>2100-06-1")
	s.exec(`SELECT stint.configure_queue('mail', '{"rate": 2.5, "max_depth": 5000, "on_dead": "alerts"}')`)
	s.get("queue?name=mail").want(http.StatusOK, "Rate<dd>2.5 a second", "Max depth<dd>5,000", "Burst<dd>–",
		"Hold on dead<dd>no", "Keep keys<dd>30d", `On dead<dd><a class="name" href="./queue?name=alerts">`)
}

func TestPauseResumeAndRun(t *testing.T) {
	t.Parallel()
	s := newSite(t, dashboard.Config{AllowChanges: true})
	if _, err := schedule.Set(t.Context(), s.pool, schedule.Schedule{Name: "nightly", Cron: "@daily", Queue: "mail"}); err != nil {
		t.Fatal(err)
	}
	s.exec(`SELECT stint.configure_queue('mail', '{"owner": "growth"}')`)
	for _, change := range []string{"pause", "resume"} {
		s.post(s.get("queue?name=mail").form(), nil).want(http.StatusSeeOther)
		s.post(change+"-schedule?name=nightly", nil).want(http.StatusSeeOther)
		testdb.Await(t, s.pool, `SELECT q.paused = $1 AND s.paused = $1 FROM stint.queues AS q, stint.schedules AS s`, change == "pause")
	}
	s.get("audit").want(http.StatusOK, "paused <code>false → true")
	s.post(s.get("schedules").form("run"), nil).want(http.StatusSeeOther)
	s.wantStates("ready")
}
