package jobs_test

import (
	"errors"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
)

// makeDead adds n dead letters to a queue. Ids in a fresh database start at 1.
func makeDead(t *testing.T, pool *pgxpool.Pool, n int, queue, reason, message string) {
	t.Helper()
	testdb.Exec(t, pool, `SELECT FROM stint.enqueue_many((SELECT jsonb_agg(jsonb_build_object('queue', $1::text)) FROM generate_series(1, $2)))`, queue, n)
	if died := testdb.Bury(t, pool, queue, reason, message); died != n {
		t.Fatalf("%d jobs died, want %d", died, n)
	}
}

func deadIDs(t *testing.T, conn jobs.DB, filter jobs.DeadFilter) []int64 {
	t.Helper()
	var ids []int64
	for letter, err := range jobs.DeadLetters(t.Context(), conn, filter) {
		if err != nil {
			t.Fatal(err)
		}
		ids = append(ids, letter.ID)
	}
	return ids
}

// wantRow fails the test unless the query's one value reads as want.
func wantRow(t *testing.T, pool *pgxpool.Pool, want, query string) {
	t.Helper()
	if got := testdb.Value[string](t, pool, `SELECT coalesce((`+query+`)::text, 'NULL')`); got != want {
		t.Errorf("%s\n got %s\nwant %s", query, got, want)
	}
}

func TestAReaderFiltersDeadLetters(t *testing.T) {
	t.Parallel()
	url := testdb.URL(t)
	pool, reader := testdb.Connect(t, url), testdb.Connect(t, testdb.Role(t, url, "reader"))
	makeDead(t, pool, 2, "mail", "exhausted", "Mailbox {id} is 100% full")
	makeDead(t, pool, 1, "mail", "permanent", "no such user")
	makeDead(t, pool, 1, "charges", "exhausted", "timeout")
	third := testdb.Value[time.Time](t, pool, `SELECT died_at FROM stint.dead_letters WHERE id = 3`)

	for name, test := range map[string]struct {
		filter jobs.DeadFilter
		want   []int64
	}{
		"all":         {jobs.DeadFilter{}, []int64{1, 2, 3, 4}},
		"ids":         {jobs.DeadFilter{IDs: []int64{4, 2, 2, 99}}, []int64{2, 4}},
		"no ids":      {jobs.DeadFilter{IDs: []int64{}}, nil},
		"queue":       {jobs.DeadFilter{Queue: "mail"}, []int64{1, 2, 3}},
		"both":        {jobs.DeadFilter{Queue: "mail", Reason: "exhausted"}, []int64{1, 2}},
		"error":       {jobs.DeadFilter{Error: "mailBOX"}, []int64{1, 2}},
		"literal":     {jobs.DeadFilter{Error: "%"}, []int64{1, 2}},
		"cause":       {jobs.DeadFilter{Cause: "Mailbox # is #% full"}, []int64{1, 2}},
		"correlation": {jobs.DeadFilter{CorrelationID: "3"}, []int64{3}},
		"since":       {jobs.DeadFilter{Since: third}, []int64{3, 4}},
		"until":       {jobs.DeadFilter{Until: third}, []int64{1, 2, 3}},
		"page":        {jobs.DeadFilter{After: 1, Limit: 2}, []int64{2, 3}},
	} {
		if got := deadIDs(t, reader, test.filter); !slices.Equal(got, test.want) {
			t.Errorf("%s: listed %v, want %v", name, got, test.want)
		}
		if scope := scopeOf(t, reader, test.filter); scope.Count != len(test.want) {
			t.Errorf("%s: the scope has %d, want %d", name, scope.Count, len(test.want))
		}
	}
	if causes, err := jobs.DeadCauses(t.Context(), reader, jobs.DeadFilter{Limit: 2}); err != nil || len(causes) != 2 {
		t.Errorf("got %v, %v; want two causes", causes, err)
	}
	if err := jobs.Replay(t.Context(), reader, 1); err == nil {
		t.Error("a reader replayed a job")
	}
}

func TestABadDeadFilterIsRefusedBeforeItIsSent(t *testing.T) {
	t.Parallel()
	for _, filter := range []jobs.DeadFilter{
		{Reason: "exausted"}, {Limit: -1}, {Error: "\x00"}, {Queue: "\xff"}, {Since: time.Unix(2, 0), Until: time.Unix(1, 0)},
	} {
		if _, err := jobs.DeadScope(t.Context(), nil, filter); !errors.Is(err, jobs.ErrInvalid) {
			t.Errorf("%+v: got %v, want ErrInvalid", filter, err)
		}
	}
}

func TestDeadLettersComeInBoundedPages(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	testdb.Exec(t, pool, `SELECT stint.enqueue('big', to_jsonb(repeat('x', 1000000))) FROM generate_series(1, 7)`)
	testdb.Bury(t, pool, "big", "permanent", "too big")
	makeDead(t, pool, 1100, "small", "permanent", "no")

	wantRow(t, pool, "5", `SELECT json_array_length(stint._dead_page('{}', 500)::json)`)
	for limit, want := range map[int]int{0: 1107, 505: 505, 1107: 1107} {
		ids := deadIDs(t, pool, jobs.DeadFilter{Limit: limit})
		if len(ids) != want || !slices.IsSorted(ids) || ids[want-1] != int64(want) {
			t.Errorf("limit %d listed %d dead letters, want the first %d", limit, len(ids), want)
		}
	}
}

func TestErrorsThatDifferOnlyInIDsHaveOneCause(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	for message, want := range map[string]string{
		"card 4242 declined for order-17":                 "card # declined for order-#",
		"no customer cus_NffrFeUfNVabcd":                  "no customer #",
		"no user aaaaaaaa-bbbb-4ccc-8ddd-eeeeeeeeeeee":    "no user #",
		"mail to a.b+c@example.co.uk bounced":             "mail to # bounced",
		"dial tcp 10.0.0.1:5432: refused after 1.5s":      "dial tcp #: refused after #",
		"order 9: HTTP 503":                               "order #: HTTP 503",
		"duplicate key in row 7 (SQLSTATE 23505)":         "duplicate key in row # (SQLSTATE 23505)",
		"panic: index 3\ngoroutine 12 [running]:\nmain()": "panic: index #",
		"exit status 3: no file 17":                       "exit status 3: no file #",
		"":                                                "(no message)",
	} {
		if got := testdb.Value[string](t, pool, `SELECT stint._cause($1)`, message); got != want {
			t.Errorf("the cause of %q is %q, want %q", message, got, want)
		}
	}

	makeDead(t, pool, 1, "mail", "exhausted", "timeout")
	makeDead(t, pool, 2, "mail", "exhausted", "mailbox {id} full")
	makeDead(t, pool, 2, "mail", "exhausted", "mailbox 7 full")
	causes, err := jobs.DeadCauses(t.Context(), pool, jobs.DeadFilter{})
	if err != nil || len(causes) != 2 {
		t.Fatalf("got %+v, %v; want two causes", causes, err)
	}
	if c := causes[0]; c.Cause != "mailbox # full" || c.Count != 4 || c.ExampleID != 2 || !c.Oldest.Before(c.Newest) {
		t.Errorf("the first cause is %+v, want the four full mailboxes", c)
	}
}

func TestADeadLetterIsListedAsGetHasIt(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	testdb.Exec(t, pool, `SELECT stint.enqueue('q', '{"a": 1}', idempotency_key => 'k', metadata => '{"m": 1}', tenant => 't')`)
	testdb.Bury(t, pool, "q", "outcome_unknown", "timeout")
	want, err := jobs.Get(t.Context(), pool, 1)
	wantErr(t, err, nil)
	var got *jobs.Info
	for got, err = range jobs.DeadLetters(t.Context(), pool, jobs.DeadFilter{}) {
		wantErr(t, err, nil)
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestAnEmptyErrorHasACauseThatSelectsIt(t *testing.T) {
	t.Parallel()
	pool := testdb.New(t)
	makeDead(t, pool, 2, "q", "exhausted", "")
	makeDead(t, pool, 1, "q", "exhausted", "down")
	cause := must(jobs.DeadCauses(t.Context(), pool, jobs.DeadFilter{}))[0].Cause
	wantEqual(t, cause, "(no message)")
	wantEqual(t, scopeOf(t, pool, jobs.DeadFilter{Cause: cause}).Count, 2)
}
