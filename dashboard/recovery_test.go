package dashboard_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stintq/stint/dashboard"
	"github.com/stintq/stint/internal/dev/testdb"
)

func TestReplaysOnlyWhatWasPreviewed(t *testing.T) {
	t.Parallel()
	s := newSite(t, dashboard.Config{AllowChanges: true, User: func(*http.Request) string { return "on-call" }})
	s.bury(2, "mail", "exhausted", "mailbox {id} is full")
	s.bury(1, "mail", "exhausted", "timeout")
	largest := s.get("dead").want(http.StatusOK, "mailbox # is full", "3 in 2 groups").all(`href="(\./replay\?cause[^"]*)"`)[0]
	form := s.get(largest).want(http.StatusOK, "Replay 2 dead letters?", "once the queue has a worker").form()
	s.post(largest, nil).want(http.StatusBadRequest, "not previewed")
	s.post(form, url.Values{"rate": {"fast"}}).want(http.StatusBadRequest, "must be a number")

	s.bury(1, "mail", "exhausted", "mailbox {id} is full")
	s.submit(form, url.Values{"note": {"emptied"}}).want(http.StatusOK, "Replayed 2 of 2", "4 → 2", "only queued until one does")
	s.wantStates("ready ready dead dead")
	s.get("audit?job=1").want(http.StatusOK, "emptied (dashboard: on-call)")

	// A reload sends the form again, perhaps after the jobs have died again.
	testdb.Bury(t, s.pool, "mail", "exhausted", "mailbox {id} is full")
	s.submit(form, nil).want(http.StatusOK, "Replayed 2 of 2")
	s.post(strings.Replace(form, "form=", "form=another", 1), nil).want(http.StatusConflict, "changed since the preview")
	s.wantStates("dead dead dead dead")
}

func TestOutcomeUnknownNeedsItsOwnConfirmation(t *testing.T) {
	t.Parallel()
	for verb, state := range map[string]string{"replay": "ready", "discard": "discarded", "resolve": "succeeded"} {
		s := newSite(t, dashboard.Config{AllowChanges: true})
		s.bury(1, "payouts", "permanent", "no account")
		s.bury(2, "payouts", "outcome_unknown", "cut off")
		checked := url.Values{"checked": {"yes"}}

		s.submit(s.get(verb+"?queue=payouts").want(http.StatusOK, "Left out:").form(), checked).want(http.StatusOK, "1 of 1")
		s.wantStates(state + " dead dead")
		for _, scope := range []string{"?id=2", "?queue=payouts"} {
			form := s.get(verb+scope).want(http.StatusOK, "may already have happened").form()
			s.post(form, nil).want(http.StatusBadRequest, "Confirm that")
			s.submit(form, checked).want(http.StatusOK)
		}
		s.wantStates(state + " " + state + " " + state)
	}
}

func TestResolve(t *testing.T) {
	t.Parallel()
	s := newSite(t, dashboard.Config{AllowChanges: true})
	s.bury(3, "payouts", "outcome_unknown", "cut off")
	s.post(s.get("resolve?id=1").form(), url.Values{"checked": {"yes"}, "result": {`{"payout": "po_17"}`}}).want(http.StatusSeeOther)
	s.get("job?id=1").want(http.StatusOK, "po_17")
	form := s.get("resolve?queue=payouts").form()
	s.post(form, nil).want(http.StatusBadRequest, "Confirm that")
	s.wantStates("succeeded dead dead")
	s.submit(form, url.Values{"checked": {"yes"}}).want(http.StatusOK, "Resolved 2 of 2")
	s.wantStates("succeeded succeeded succeeded")
}

func TestRepairKeepsWhatWasTyped(t *testing.T) {
	t.Parallel()
	s := newSite(t, dashboard.Config{AllowChanges: true})
	s.bury(1, "mail", "undecodable", "not a number")
	form := s.get("repair?id=1").want(http.StatusOK, `"n": 1`).form()
	s.post(form, url.Values{"payload": {"{\r\n\"n\": oops}"}}).want(http.StatusBadRequest, "on line 2", `"n": oops`)
	s.post(form, url.Values{"payload": {"{\n\"n\": 1"}}).want(http.StatusBadRequest, "is not closed, on line 2")
	s.post(form, url.Values{"payload": {`"\u0000"`}}).want(http.StatusBadRequest, "Nothing was changed")
	s.wantStates("dead")
	s.post(form, url.Values{"payload": {"{\r\n\"n\": 9007199254740993}"}}).want(http.StatusSeeOther)
	testdb.Await(t, s.pool, `SELECT payload = '{"n": 9007199254740993}' FROM stint.jobs`)
	s.get("audit?action=repair").want(http.StatusOK, `"lead">repair`, `Old payload: <code>{"n": 1}`)
}

func TestCanaryHoldsBackTheRest(t *testing.T) {
	t.Parallel()
	for text, end := range map[string]func(*site, string){
		"failed again":   func(s *site, _ string) { testdb.Bury(t, s.pool, "mail", "exhausted", "still down") },
		"It was stopped": func(s *site, page string) { s.post(s.get(page).form("stop"), nil).want(http.StatusSeeOther) },
	} {
		s := newSite(t, dashboard.Config{AllowChanges: true})
		s.bury(3, "mail", "exhausted", "down")
		started := s.post(s.get("replay?queue=mail").form(), url.Values{"canary": {"1"}})
		testdb.Await(t, s.pool, `SELECT count(*) = 1 FROM stint.jobs`)
		end(s, started.Header().Get("Location"))
		s.follow(started).want(http.StatusOK, "Replayed 1 of 3", "Still dead<dd>2", text).wantNo("still down")
		testdb.Await(t, s.pool, `SELECT count(*) = 1 FROM stint.audit_log WHERE action = 'replay'`)
	}
}

func TestAGroupWithNoCauseOffersNoWiderScope(t *testing.T) {
	t.Parallel()
	s := newSite(t, dashboard.Config{AllowChanges: true})
	s.bury(1, "mail", "exhausted", "\nsecond line")
	s.bury(1, "mail", "exhausted", "timeout")
	s.get("dead").want(http.StatusOK, "(no message)").wantNo("discard?queue=")
}

func TestReplayAfterAFollowUpNeedsItsOwnConfirmation(t *testing.T) {
	t.Parallel()
	s := newSite(t, dashboard.Config{AllowChanges: true})
	s.bury(1, "shipping", "exhausted", "down")
	s.exec(`SELECT stint.configure_queue('shipping', '{"on_dead": "refunds"}')`)
	s.bury(1, "shipping", "exhausted", "down")
	testdb.Succeed(t, s.pool, "refunds", "null")

	s.submit(s.get("replay?queue=shipping").want(http.StatusOK, "Left out:", "1 whose follow-up has started").form(), nil).want(http.StatusOK, "1 of 1")
	form := s.get("replay?id=2").want(http.StatusOK, "This takes 1 whose follow-up has started").form()
	s.post(form, nil).want(http.StatusBadRequest, "Confirm that")
	s.wantStates("ready dead succeeded")
	s.post(form, url.Values{"regardless": {"yes"}}).want(http.StatusSeeOther)
	s.wantStates("ready ready succeeded")
}

func TestRepairOffersANewOutboundKey(t *testing.T) {
	t.Parallel()
	s := newSite(t, dashboard.Config{AllowChanges: true})
	s.bury(2, "charges", "permanent", "declined")
	s.exec(`SELECT stint._register(1, 'w', '{"charges": {"guarantee": "at-least-once"}}', 1, 600, 0)`)
	for page, form := range map[string]url.Values{
		"repair?id=1": {"payload": {"1"}},
		"repair?id=2": {"payload": {"2"}, "new_key": {"yes"}},
	} {
		s.post(s.get(page).want(http.StatusOK, "keeps its outbound key").form(), form).want(http.StatusSeeOther)
	}
	testdb.Await(t, s.pool, `SELECT array_agg(id) = '{2}' FROM stint.jobs WHERE _extras ? 'outbound_key'`)
}
