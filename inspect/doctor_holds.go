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
