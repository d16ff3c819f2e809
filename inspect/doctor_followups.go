package inspect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stintq/stint/internal/wording"
)

// wrongFollowUps are a queue's dead letters that turned out to have had their effect, too late to
// cancel their follow-ups.
type wrongFollowUps struct {
	Queue  string `json:"queue"`
	Count  int64  `json:"count"`
	Latest []struct {
		JobID      int64 `json:"job_id"`
		FollowUpID int64 `json:"follow_up_id"`
	} `json:"latest"`
}

func followedUpInError(f *facts, q QueueStatus) *Finding {
	i := slices.IndexFunc(f.followUps, func(w wrongFollowUps) bool { return w.Queue == q.Queue })
	if i < 0 {
		return nil
	}
	wrong := f.followUps[i]
	pairs := make([]string, len(wrong.Latest))
	for i, pair := range wrong.Latest {
		pairs[i] = fmt.Sprintf("job %d (follow-up %d)", pair.JobID, pair.FollowUpID)
	}
	return &Finding{
		Summary:  "A dead letter had its effect after all, and its follow-up had already started",
		Evidence: fmt.Sprintf("%s in the last 7 days, most recently %s.", wording.Plural(wrong.Count, "job"), strings.Join(pairs, ", ")),
		NextStep: fmt.Sprint("Undo by hand what the follow-up did. To see both, run: stint trace ", wrong.Latest[0].JobID),
	}
}
