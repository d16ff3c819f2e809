package dashboard_test

import (
	"net/http"
	"testing"

	"github.com/stintq/stint/dashboard"
	"github.com/stintq/stint/schedule"
)

func TestSkippedTicksAreShown(t *testing.T) {
	t.Parallel()
	s := newSite(t, dashboard.Config{AllowChanges: true})
	if _, err := schedule.Set(t.Context(), s.pool, schedule.Schedule{Name: "yearly", Cron: "@yearly", Queue: "mail"}); err != nil {
		t.Fatal(err)
	}
	s.get("schedules").wantNo("skipped")
	s.exec(`UPDATE stint.schedules SET next_at = (next_at AT TIME ZONE 'UTC' - interval '3 years') AT TIME ZONE 'UTC'`)
	for _, change := range []string{"pause", "resume"} {
		s.post(change+"-schedule?name=yearly", nil).want(http.StatusSeeOther)
	}
	s.get("schedules").want(http.StatusOK, "3 skipped", "(paused)")
	s.get("audit?action=skip_ticks&queue=mail").want(http.StatusOK, "yearly", "paused")
}
