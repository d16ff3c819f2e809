package inspect

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
)

// everyState leaves jobs in each state, in two queues, several lanes and a line by ordering key.
func everyState(t *testing.T) *system {
	s := newSystem(t)
	for _, queue := range []string{"a", "b"} {
		s.enqueue(queue, 5, `'idempotency_key', 'key-' || n, 'correlation_id', 'request'`)
		testdb.Succeed(t, s.pool, queue, "1")
		s.enqueue(queue, 8, `'correlation_id', 'request'`)
		testdb.Bury(t, s.pool, queue, "exhausted", "no")
		s.exec(`SELECT stint.discard(id) FROM (SELECT id FROM stint.dead_letters WHERE queue = $1 LIMIT 4) AS d`, queue)
		s.enqueue(queue, 4, ``)
		s.enqueue(queue, 4, `'ordering_key', 'line'`)
		testdb.Lease(t, s.pool, queue)
		s.enqueue(queue, 9, `'priority', n % 3`)
		s.exec(`SELECT stint.cancel(id) FROM (SELECT id FROM stint.jobs WHERE queue = $1 AND priority = 2) AS j`, queue)
		s.enqueue(queue, 5, `'run_at', now() + n % 2 * interval '1 hour' + interval '1 hour', 'correlation_id', 'request'`)
	}
	testdb.Await(t, s.pool, `SELECT bool_or(_parked) AND (SELECT count(DISTINCT state) = 7 FROM stint.all_jobs) FROM stint.jobs`)
	return s
}

// allPages follows Next to the end, two jobs at a time.
func (s *system) allPages(filter JobFilter) (ids []int64) {
	s.t.Helper()
	for filter.Limit = 2; len(ids) < 1000; {
		page, err := Jobs(s.t.Context(), s.reader, filter)
		if err != nil {
			s.t.Fatal(err)
		}
		for _, job := range page.Jobs {
			ids = append(ids, job.ID)
		}
		if filter.After = page.Next; page.Next == "" {
			break
		}
	}
	return ids
}

func TestJobsPagesThroughEachStateInOrder(t *testing.T) {
	t.Parallel()
	s := everyState(t)
	const latest = "coalesce(finished_at, run_at) DESC, id DESC"
	for state, order := range map[jobs.State]string{
		"": latest, "succeeded": latest, "dead": latest, "cancelled": "id DESC", "discarded": "id DESC",
		"ready": "run_at, id", "running": "run_at, id", "scheduled": "run_at, id",
	} {
		for _, queue := range []string{"", "a", "b"} {
			want := testdb.Value[[]int64](t, s.pool, `SELECT ARRAY(SELECT id FROM stint.all_jobs
				WHERE $1 IN ('', queue) AND (state = $2 OR $2 = '' AND state <> 'scheduled') ORDER BY `+order+`)`, queue, state)
			if got := s.allPages(JobFilter{Queue: queue, State: state}); !slices.Equal(got, want) {
				t.Errorf("queue %q, state %q:\n got %v\nwant %v", queue, state, got, want)
			}
		}
	}
}

func TestJobsSearches(t *testing.T) {
	t.Parallel()
	s := everyState(t)
	for filter, where := range map[JobFilter]string{
		{Search: "7"}:                      "id = 7",
		{Search: "key-2"}:                  "idempotency_key = 'key-2'",
		{Search: "key-2", Queue: "b"}:      "idempotency_key = 'key-2' AND queue = 'b'",
		{Search: "request"}:                "correlation_id = 'request'",
		{Search: "request", State: "dead"}: "correlation_id = 'request' AND state = 'dead'",
		{Search: "key-%"}:                  "false",
		{Search: "99999999999999999999"}:   "false",
	} {
		want := testdb.Value[[]int64](t, s.pool, `SELECT ARRAY(SELECT id FROM stint.all_jobs WHERE `+where+` ORDER BY id DESC)`)
		if got := s.allPages(filter); !slices.Equal(got, want) {
			t.Errorf("%+v:\n got %v\nwant %v", filter, got, want)
		}
	}
	if names, err := QueueNames(t.Context(), s.reader); err != nil || !slices.Equal(names, []string{"a", "b"}) {
		t.Errorf("the queues are %q, %v", names, err)
	}
}

func TestJobsRefusesBadFilters(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	for _, filter := range []JobFilter{
		{State: "done"}, {Limit: -1}, {Limit: 1001}, {After: "x"}, {After: "-9223372036854775807_1"},
		{Search: "a\x00"}, {Queue: "\xff"}, {Search: strings.Repeat("k", 513)},
	} {
		if _, err := Jobs(t.Context(), s.reader, filter); !errors.Is(err, jobs.ErrInvalid) {
			t.Errorf("%+v gave %v, want ErrInvalid", filter, err)
		}
	}
}

func TestAuditLogFiltersAndPages(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	s.enqueue("a", 2, ``)
	testdb.Bury(t, s.pool, "a", "exhausted", "no")
	s.exec(`SELECT stint.replay(1, payload => '{}'), stint.discard(2)`)
	s.configure("b", `{"paused": true}`)
	newest := testdb.Value[int64](t, s.pool, `SELECT max(id) FROM stint.audit_log`)
	for filter, want := range map[AuditFilter]string{
		{Limit: 2}:                 "[configure_queue discard]",
		{Limit: 2, Before: newest}: "[discard replay1]",
		{Queue: "b"}:               "[configure_queue]",
		{Action: "discard"}:        "[discard]",
		{JobID: 1}:                 "[replay1]",
	} {
		entries, err := AuditLog(t.Context(), s.reader, filter)
		var got []string
		for _, e := range entries {
			got = append(got, e.Action+e.OldPayload)
		}
		if err != nil || fmt.Sprint(got) != want {
			t.Errorf("%+v gave %v, %v; want %s", filter, got, err, want)
		}
	}
}
