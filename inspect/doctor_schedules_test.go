package inspect

import (
	"slices"
	"strings"
	"testing"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/internal/tick"
	"github.com/stintq/stint/schedule"
)

func TestDoctorReportsAnOverdueSchedule(t *testing.T) {
	t.Parallel()
	url := testdb.URL(t)
	pool, reader := testdb.Connect(t, url), testdb.Connect(t, testdb.Role(t, url, "reader"))
	expect := func(evidence string) {
		t.Helper()
		diagnosis, err := Doctor(t.Context(), reader)
		if err != nil {
			t.Fatal(err)
		}
		found := slices.DeleteFunc(diagnosis.Findings, func(f Finding) bool { return f.Check != "schedule_overdue" })
		if evidence == "" && len(found) == 0 {
			return
		}
		if evidence == "" || len(found) != 1 || found[0].Owner != "books" || !strings.Contains(found[0].Evidence, evidence) {
			t.Errorf("got %+v, want evidence of %q", found, evidence)
		}
	}
	testdb.Exec(t, pool, `SELECT stint.configure_queue('ledger', '{"owner": "books"}')`)
	if _, err := schedule.Set(t.Context(), pool, schedule.Schedule{Name: "close", Cron: "@yearly", Queue: "ledger"}); err != nil {
		t.Fatal(err)
	}
	expect("")

	testdb.Exec(t, pool, `UPDATE stint.schedules SET next_at = now() - interval '5 minutes'`)
	expect("No worker is running")
	testdb.Exec(t, pool, `SELECT stint._register(1, 'w', '{"mail": {"guarantee": "transactional"}}', 1, 600, 0)`)
	expect("Workers are running")
	testdb.Exec(t, pool, `UPDATE stint.schedules SET zone = 'Mars/Olympus'`)
	expect("unknown time zone")

	testdb.Exec(t, pool, `UPDATE stint.schedules SET zone = 'UTC'`)
	if _, err := tick.Fire(t.Context(), db.New(pool), 0, &tick.Clock{}); err != nil {
		t.Fatal(err)
	}
	expect("")
}
