package inspect

import (
	"slices"
	"testing"

	"github.com/stintq/stint/internal/dev/testdb"
)

func TestDoctorNamesAFollowUpThatRanInError(t *testing.T) {
	t.Parallel()
	url := testdb.URL(t)
	pool, reader := testdb.Connect(t, url), testdb.Connect(t, testdb.Role(t, url, "reader"))
	expect := func(want ...string) {
		t.Helper()
		diagnosis, err := Doctor(t.Context(), reader)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, f := range diagnosis.Findings {
			if f.Check == "followed_up_in_error" {
				got = append(got, f.Queue+": "+f.Evidence)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	testdb.Exec(t, pool, `SELECT stint.configure_queue('payouts', '{"on_dead": "refunds"}'); SELECT stint.enqueue('payouts')`)
	testdb.Bury(t, pool, "payouts", "outcome_unknown", "cut off")
	testdb.Succeed(t, pool, "refunds", "null")
	expect()
	testdb.Exec(t, pool, `SELECT stint.resolve(1)`)
	expect("payouts: 1 job in the last 7 days, most recently job 1 (follow-up 2).")
	testdb.Exec(t, pool, `UPDATE stint._follow_ups SET succeeded_at = now() - interval '8 days'`)
	expect()
}
