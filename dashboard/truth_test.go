package dashboard_test

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stintq/stint/dashboard"
	"github.com/stintq/stint/inspect"
	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/schedule"
)

func changeable(t *testing.T) *site {
	t.Parallel()
	return newSite(t, dashboard.Config{AllowChanges: true})
}

func TestAFormThatIsSentManyTimesActsOnceAndSaysSoOnce(t *testing.T) {
	s := changeable(t)
	if _, err := schedule.Set(t.Context(), s.pool, schedule.Schedule{Name: "nightly", Cron: "@daily", Queue: "mail"}); err != nil {
		t.Fatal(err)
	}
	form := s.get("schedules").form("run")
	var clicks sync.WaitGroup
	var answers [5]answer
	for i := range answers {
		clicks.Go(func() { answers[i] = s.post(form, nil) })
	}
	clicks.Wait()
	s.wantStates("ready")
	s.follow(answers[0]).want(http.StatusOK, "Job 1", "was enqueued")
	for _, a := range answers[1:] {
		s.follow(a).want(http.StatusOK, "Job 1").wantNo("was enqueued")
	}
	s.get("job?id=1&done=discarded").want(http.StatusOK).wantNo(`id="notice"`)

	s.exec(`UPDATE stint.schedules SET next_at = now() - interval '1 hour'`)
	s.get("schedules").want(http.StatusOK, "overdue", "<small><time")
}

func TestARunWhoseProcessHasGoneSaysSoAndStops(t *testing.T) {
	s := changeable(t)
	s.bury(3, "mail", "exhausted", "down")
	started := s.post(s.get("replay?queue=mail").form(), url.Values{"rate": {"0.001"}})
	testdb.Await(t, s.pool, `SELECT outcome @> '{"run": {"Progress": {"done": 1}}}' FROM stint._forms`)
	// Its process cannot save while this is open.
	frozen := testdb.Begin(t, s.pool)
	testdb.Exec(t, frozen, `UPDATE stint._forms SET saved_at = saved_at - interval '1 minute'`)
	testdb.Exec(t, frozen, `INSERT INTO stint._forms SELECT 'copy', sent_at, saved_at, marks, outcome FROM stint._forms`)
	if err := frozen.Commit(t.Context()); err != nil {
		t.Fatal(err)
	}
	s.get("run?id=copy").want(http.StatusOK, "Replayed at least 1 of 3", "It has stopped").wantNo("data-live")
	s.follow(started).want(http.StatusOK, "Replayed 1 of 3")
	s.wantStates("ready dead dead")
}

func TestBulkActionsTakeWhatTheListShows(t *testing.T) {
	s := changeable(t)
	s.exec(`SELECT stint.enqueue('mail', tenant => t, metadata => jsonb_build_object('n', n % 2), run_at => now() + '1 day')
		FROM unnest('{acme,acme,acme,other}'::text[]) WITH ORDINALITY AS j (t, n)`)
	list := s.get(`jobs?tenant=acme&metadata={"n":1}`)
	if got := strings.Join(list.all(`job\?id=(\d+)`), " "); got != "3 1" {
		t.Errorf("the list has %s", got)
	}
	form := s.get(list.all(`href="(\./bulk\?do=cancel[^"]*)"`)[0]).want(http.StatusOK, "Cancel 2 jobs?").form()
	s.exec(`SELECT stint.enqueue('mail', tenant => 'acme', metadata => '{"n": 1}')`)
	s.submit(form, nil).want(http.StatusOK, "Cancelled 2 of 2")
	s.submit(s.get("bulk?do=reschedule&tenant=other").form(), nil).want(http.StatusOK, "Rescheduled 1 of 1")
	s.wantStates("cancelled scheduled cancelled ready ready")

	s.get("bulk?do=rerun&state=cancelled").want(http.StatusOK, "Nothing to rerun", "need force")
	form = s.get("bulk?do=rerun&state=cancelled&force=yes").form()
	s.post(form, nil).want(http.StatusBadRequest, "Check the box")
	checked := url.Values{"checked": {"yes"}}
	s.submit(form, checked).want(http.StatusOK, "Rerun 2 of 2")
	s.submit(s.get("bulk?do=erase&tenant=acme").want(http.StatusOK, "keys, audit entries").form(), checked).want(http.StatusOK, "Erased 6 of 6")
	s.wantStates("ready")
	testdb.Await(t, s.pool, `SELECT NOT bool_or(f::text LIKE '%acme%') FROM stint._forms AS f`)
}

func TestABulkActionTakesNoJobThatItsPreviewDidNotCount(t *testing.T) {
	s := changeable(t)
	s.exec(`SELECT stint.enqueue('mail', '1'), stint.enqueue('mail', '2', run_at => now() + '1 day')`)
	s.get("bulk?do=erase&payload=+").want(http.StatusBadRequest, "needs a filter")
	form := s.get("bulk?do=erase&state=ready").form()
	s.exec(`SELECT stint.cancel(1), stint.reschedule(2, now())`)
	s.submit(form, url.Values{"checked": {"yes"}}).want(http.StatusOK, "Erased 1 of 1")
	s.wantStates("cancelled ready")

	s.submit(s.get("bulk?do=reschedule&queue=mail").form(), url.Values{"run_at": {"2099-01-02T03:04"}, "note": {"later"}})
	testdb.Await(t, s.pool, `SELECT run_at = '2099-01-02T03:04Z' FROM stint.jobs`)
	s.get("audit").want(http.StatusOK, "later")
}

func TestASignalIsInTheAuditLog(t *testing.T) {
	s := changeable(t)
	s.suspend("reserve", "approved")
	s.submit("signal?id=1", url.Values{"name": {"approved"}, "payload": {`"private"`}}).want(http.StatusOK, "The signal was sent")
	s.get("audit?action=signal").want(http.StatusOK, "approved").wantNo("private")
}

func TestAFlowsPageShowsItsWaitAndActsOnIt(t *testing.T) {
	s := changeable(t)
	s.suspend("reserve", "approved")
	page := s.get("job?id=1").want(http.StatusOK, "Flow 1", `the signal "approved"`, "These steps are then undone", `value="approved"`)

	repair := s.get("step?id=1&seq=1").form()
	s.post(repair, url.Values{"result": {"{oops"}}).want(http.StatusBadRequest, "{oops", "Nothing was changed")
	s.submit(repair, url.Values{"result": {`{"seat": 7}`}}).want(http.StatusOK, "was replaced", `{"seat": 7}`)
	s.submit(page.form("signal"), url.Values{"name": {"approved"}, "payload": {"1"}}).want(http.StatusOK, "was sent")
	s.submit(page.form("cancel"), nil).want(http.StatusOK, "It is being undone").wantNo("Cancel…")
	testdb.Await(t, s.pool, `SELECT array_agg(payload) = '{1}' FROM stint._signals`)
}

func TestTheDeadLetterThatHoldsABatchIsOneClickAway(t *testing.T) {
	s := changeable(t)
	s.exec(`SELECT stint.enqueue('mail') FROM generate_series(1, 30)`)
	s.bury(1, "post", "exhausted", "down")
	s.exec(`SELECT stint.enqueue('summary', options => jsonb_build_object('after', array_agg(id))) FROM stint.all_jobs`)
	s.get("job?id=32").want(http.StatusOK, "31 blockers", "30 ready", "1 dead", `<li><a href="./job?id=31">`)
	s.get("job?id=31").want(http.StatusOK, `<li><a href="./job?id=32">`)
}

func TestAJobsPageSaysOnlyWhatIsKnown(t *testing.T) {
	s := changeable(t)
	s.exec(`SELECT stint.enqueue('mail', idempotency_key => 'ends in a space '), stint.enqueue('mail', correlation_id => '3')`)
	s.exec(`SELECT stint.cancel(1)`)
	s.get("jobs?q=ends+in+a+space+").want(http.StatusOK, "./job?id=1")
	s.get("job?id=1").wantNo("<dt>Attempts")

	testdb.Lease(t, s.pool, "mail")
	s.exec(`INSERT INTO stint._progress (job_id, token, done, total) SELECT id, _lease_token, 25, 100 FROM stint.jobs`)
	cancel := s.get("job?id=2").want(http.StatusOK, "the first is running", "it may finish first", "25 of 100").form("cancel")
	s.submit(cancel, nil).want(http.StatusOK, "It has been asked to stop").wantNo("Cancel…")
}

func TestAQueuesPageShowsWhatHoldsIt(t *testing.T) {
	s := changeable(t)
	s.exec(`SELECT stint.configure_queue('mail', '{"paused": true, "limit_group": "post"}'),
		stint.configure_queue('sms', jsonb_build_object('limit_group', 'post', 'rate', 1 / 60.0))`)
	s.exec(`SELECT stint.enqueue('mail', tenant => 'acme') FROM generate_series(1, 20);
		UPDATE stint.jobs SET run_at = run_at - interval '2 minutes', created_at = created_at - interval '2 minutes'`)
	s.get("").want(http.StatusOK, "paused, and its backlog is growing").wantNo("Nothing needs attention")
	page := s.get("queue?name=mail").want(http.StatusOK, "Shared by 2 queues", "1 a minute", ">acme<")
	s.submit(page.form("pause-tenant"), nil).want(http.StatusOK, "The tenant is paused", "resume-tenant")

	s.get("queue?name=mial").want(http.StatusNotFound, "Did you mean", "name=mail")
	s.post("pause?name=mial", nil).want(http.StatusNotFound)
	for query, want := range map[string]string{"": "mail sms", "?sort=name&match=SM": "sms"} {
		if got := strings.Join(s.get(query).all(`<tr id="queue-(\w+)`), " "); got != want {
			t.Errorf("%q lists %s", query, got)
		}
	}

	var step time.Time // The same one both times, though a new minute may begin in between.
	past := func() int64 {
		history, err := inspect.History(t.Context(), s.pool, "mail", inspect.Hour)
		if err != nil {
			t.Fatal(err)
		}
		if step.IsZero() {
			step = history.Points[len(history.Points)-2].At
		}
		return history.Points[slices.IndexFunc(history.Points, func(p inspect.Point) bool { return p.At.Equal(step) })].Backlog
	}
	before := past()
	s.exec(`SELECT stint.cancel(1), stint.continue_bulk(stint.plan_bulk('cancel', '{"queue": "mail"}'))`)
	if after := past(); before != 20 || after != before {
		t.Errorf("the backlog of a minute ago was %d, and after the cancel %d", before, after)
	}
}

func TestEveryGroupOfDeadLettersCanBeReached(t *testing.T) {
	s := changeable(t)
	s.bury(150, "mail", "exhausted", "down")
	s.exec(`UPDATE stint.dead_letters SET _cause = 'cause ' || id`)
	first := s.get("dead").want(http.StatusOK, "150 in 150 groups")
	s.get(first.all(`href="([^"]*)">Smaller groups`)[0]).want(http.StatusOK, "cause 150")
	s.get("dead?cause=cause+7").want(http.StatusOK, `name="cause" value="cause 7"`)
}

func TestTheAuditLogFoldsABulkActionAndKeepsAPayloadWhole(t *testing.T) {
	s := changeable(t)
	s.exec(`SELECT stint.enqueue('post', to_jsonb(repeat('x', 2000) || 'the end'))`)
	testdb.Bury(t, s.pool, "post", "undecodable", "too long")
	s.exec(`SELECT stint.replay(1, '1')`)
	s.bury(120, "mail", "exhausted", "down")
	s.submit(s.get("discard?queue=mail").form(), nil)

	page := s.get("audit").want(http.StatusOK, "up to 120 dead letters", "x…")
	if rows := page.all(`<td class="lead">(\w+)`); strings.Join(rows, " ") != "discard repair grant_access" {
		t.Errorf("the log has %v", rows)
	}
	s.get(page.all(`href="([^"]*)">show it whole`)[0]).want(http.StatusOK, "the end")
	seen := 0
	for links := page.all(`href="([^"]*)">up to`); len(links) > 0; links = page.all(`rel="next" href="([^"]*)"`) {
		page = s.get(links[0])
		seen += len(page.all(`job\?id=(\d+)`))
	}
	if seen != 120 {
		t.Errorf("the action opens to %d entries", seen)
	}
}
