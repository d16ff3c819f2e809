package inspect

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stintq/stint/internal/wording"
	"github.com/stintq/stint/jobs"
)

func breakerOpen(f *facts, q QueueStatus) *Finding {
	i := slices.IndexFunc(f.breakers, func(t jobs.TenantStatus) bool { return t.Queue == q.Queue })
	if i < 0 {
		return nil
	}
	oldest, whose := f.breakers[i], "the jobs with no tenant"
	if oldest.Tenant != "" {
		whose = fmt.Sprintf("tenant %q", oldest.Tenant)
	}
	return &Finding{
		Summary: "Jobs keep failing, so a breaker holds the rest",
		Evidence: fmt.Sprintf("%s open. The oldest, for %s, opened %s.",
			wording.Plural(q.OpenBreakers, "breaker"), whose, wording.Ago(oldest.OpenedAt, time.Now())),
		NextStep: "Each closes by itself when a job succeeds. To see them, run: stint tenant list " + shellWord(q.Queue),
	}
}

func deadBlocker(f *facts, q QueueStatus) *Finding {
	var texts []string
	var first int64
	for _, b := range slices.Backward(f.deadBlockers) {
		if b.Queue == q.Queue {
			texts, first = slices.Insert(texts, 0, fmt.Sprintf("job %d holds %s", b.ID, b.Held())), b.ID
		}
	}
	if len(texts) == 0 {
		return nil
	}
	if len(texts) > 5 {
		texts = append(texts[:5], "and there are more")
	}
	return &Finding{
		Summary:  "Other jobs wait for a dead letter",
		Evidence: "Dead " + strings.Join(texts, "; ") + ".",
		NextStep: fmt.Sprint("Replay or resolve it to let them go on, or discard it to cancel them. To see why it died, run: stint show ", first),
	}
}

// A heldFlow is a row of stint._held_flows.
type heldFlow struct {
	ID      int64  `json:"id"`
	Queue   string `json:"queue"`
	DeadID  int64  `json:"dead_id"`
	Undoing bool   `json:"undoing"`
	// Flows counts the held ones of its queue.
	Flows int `json:"flows"`
}

func flowHeld(f *facts, q QueueStatus) *Finding {
	held := slices.DeleteFunc(slices.Clone(f.heldFlows), func(h heldFlow) bool { return h.Queue != q.Queue })
	if len(held) == 0 {
		return nil
	}
	var texts []string
	for _, h := range held {
		what := "flow"
		if h.Undoing {
			what = "the undo of flow"
		}
		texts = append(texts, fmt.Sprintf("job %d holds %s %d", h.DeadID, what, h.ID))
	}
	if more := held[0].Flows - len(held); more > 0 {
		texts = append(texts, fmt.Sprintf("and %d more are held", more))
	}
	return &Finding{
		Summary:  "A flow waits for a dead letter",
		Evidence: "Dead " + strings.Join(texts, "; ") + ".",
		NextStep: fmt.Sprint("Replay it, resolve it if it did happen, or discard it if it is not to. To see why it died, run: stint show ", held[0].DeadID),
	}
}
