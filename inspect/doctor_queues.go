package inspect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stintq/stint/internal/wording"
)

const largePayloadBytes = 256 << 10

func noWorker(f *facts, q QueueStatus) *Finding {
	if q.Workers > 0 || q.Paused || q.Ready+q.Running+q.Scheduled == 0 {
		return nil
	}
	finding := &Finding{
		Summary:  "Jobs are waiting, and no worker handles the queue",
		Evidence: fmt.Sprintf("%s; %s scheduled.", backlog(q), q.about("scheduled", q.Scheduled)),
		NextStep: "Start a worker with a handler for it: your Go program, or \"stint work --config stint.yaml\". If one should be running, its log says why it stopped.",
	}
	if q.Running > 0 {
		finding.Evidence += fmt.Sprintf(" Workers that are gone still hold %d.", q.Running)
	}
	if q.Guarantee == "" {
		finding.Evidence += " No worker ever has."
		if like := similarQueue(q.Queue, f.queues); like != "" {
			finding.NextStep = fmt.Sprintf("Is it a misspelling of %q? Then fix the producer, and run: stint queue move %s %s",
				like, shellWord(q.Queue), shellWord(like))
		}
	}
	return finding
}

func queueFull(_ *facts, q QueueStatus) *Finding {
	if !slices.Contains(q.HeldBy, HoldMaxDepth) {
		return nil
	}
	return &Finding{
		Summary:  "The queue is full, so enqueue is refused",
		Evidence: fmt.Sprintf("%s; %s scheduled; %d running.", backlog(q), q.about("scheduled", q.Scheduled), q.Running),
		NextStep: "Add workers, or raise the queue's max_depth.",
	}
}

func lineHeld(_ *facts, q QueueStatus) *Finding {
	if !slices.Contains(q.HeldBy, HoldLineHeld) {
		return nil
	}
	return &Finding{
		Summary:  "A dead letter holds up the jobs of its ordering key",
		Evidence: fmt.Sprintf("The queue has hold_on_dead, and %s in line.", q.count("in_line", q.InLine, "job")),
		NextStep: "Replay, resolve or discard it. To find it, run: stint dead --queue " + shellWord(q.Queue),
	}
}

func retryStorm(_ *facts, q QueueStatus) *Finding {
	attempts := q.RetriedPerMinute + q.OutPerMinute
	// Four a minute is about twenty in all, so that one job's retries are no storm.
	if q.RetriedPerMinute < 4 || q.RetriedPerMinute < attempts/4 {
		return nil
	}
	return &Finding{
		Summary: "Many attempts fail and are retried",
		Evidence: fmt.Sprintf("%.0f%% of attempts in the last five minutes: %s retries and %s dead letters a minute.",
			100*q.RetriedPerMinute/attempts, round(q.RetriedPerMinute), round(q.DiedPerMinute)),
		NextStep: "Find the common error, as the runbook shows. If a service is down, save the jobs' attempts with: stint queue pause " + shellWord(q.Queue),
	}
}

func slotsFull(f *facts, q QueueStatus) *Finding {
	quick := q.RunP99 > 0 && q.RunP99 < 1 && q.OutPerMinute >= q.InPerMinute
	if !slices.Contains(q.HeldBy, HoldSlotsFull) || q.OldestReady < f.slotsFull || quick {
		return nil
	}
	times := "No attempt has ended in five minutes."
	if q.RunP50 > 0 {
		times = fmt.Sprintf("An attempt takes %v (p50) to %v (p99).", q.RunP50, q.RunP99)
	}
	return &Finding{
		Summary:  "Every slot is full, and handlers do not keep up",
		Evidence: fmt.Sprintf("%s; %d running on %s. %s", backlog(q), q.Running, wording.Plural(q.Workers, "worker"), times),
		NextStep: "Find what the handlers wait for. If that can take more load, raise Concurrency or add workers.",
	}
}

func fallingBehind(f *facts, q QueueStatus) *Finding {
	if q.Workers == 0 && !q.Paused || q.Ready < 10 || q.OldestReady < f.behind || q.InPerMinute <= 1.1*q.OutPerMinute {
		return nil
	}
	finding := &Finding{
		Summary: "More jobs come in than go out",
		Evidence: fmt.Sprintf("%s in and %s out a minute, over five minutes. %s%s.",
			round(q.InPerMinute), round(q.OutPerMinute), backlog(q), holds(q)),
		NextStep: "Raise the limit that holds them, or add workers. If the jobs are not expected, find their producer as the runbook shows.",
	}
	if q.Paused {
		finding.Summary, finding.NextStep = "The queue is paused, and its backlog is growing", resumeStep(q)
	}
	return finding
}

func longWait(f *facts, q QueueStatus) *Finding {
	if q.OldestReady < f.waiting || q.Ready == 0 || noWorker(f, q) != nil || slotsFull(f, q) != nil || fallingBehind(f, q) != nil {
		return nil
	}
	finding := &Finding{
		Summary:  "A job has waited a long time",
		Evidence: backlog(q) + holds(q) + ".",
		NextStep: "See what the oldest job waits for, as the runbook shows: a limit, its ordering key, or jobs of a higher priority.",
	}
	if q.Paused {
		finding.NextStep = resumeStep(q)
	}
	return finding
}

func resumeStep(q QueueStatus) string {
	return "If the pause has served its purpose, run: stint queue resume " + shellWord(q.Queue)
}

func leasesLost(f *facts, q QueueStatus) *Finding {
	lost := f.lastHour[q.Queue].LeasesLost
	if lost == 0 {
		return nil
	}
	return &Finding{
		Summary:  "Workers lost leases",
		Evidence: wording.Plural(lost, "lease") + " in the last hour. A worker was killed, froze or was cut off from the database.",
		NextStep: "Look for out-of-memory kills, and for deploys that kill a worker before its ShutdownGrace is over.",
	}
}

func possibleDuplicates(f *facts, q QueueStatus) *Finding {
	count := f.lastHour[q.Queue].PossibleDuplicates
	if count == 0 {
		return nil
	}
	return &Finding{
		Summary:  "An outside effect may have happened twice",
		Evidence: wording.Plural(count, "attempt") + " succeeded in the last hour beside another at the same job that may have got through.",
		NextStep: "List them as the runbook shows, and check them with the other service. Pass it job.OutboundKey, so that it can drop a repeat.",
	}
}

func unownedDeadLetters(_ *facts, q QueueStatus) *Finding {
	if q.Dead == 0 || q.Owner != "" {
		return nil
	}
	return &Finding{
		Summary:  "Dead letters have no owner",
		Evidence: q.count("dead", q.Dead, "dead letter") + ", and nobody is named to answer for the queue.",
		NextStep: fmt.Sprintf("Name someone, and see the causes: stint queue set %[1]s --owner TEAM; stint dead --queue %[1]s --summary", shellWord(q.Queue)),
	}
}

func tightTimeout(f *facts, q QueueStatus) *Finding {
	for _, w := range f.workers {
		if timeout := w.Handlers[q.Queue].Timeout; w.Live && timeout > 0 && q.RunP99 >= 0.8*timeout {
			return &Finding{
				Summary:  "Attempts run almost as long as their timeout",
				Evidence: fmt.Sprintf("An attempt takes %v (p50) to %v (p99), and the timeout on worker %s is %v.", q.RunP50, q.RunP99, w.Name, timeout),
				NextStep: "Raise the handler's Timeout to twice the p99 or more, or split the work.",
			}
		}
	}
	return nil
}

func largePayload(f *facts, q QueueStatus) *Finding {
	largest := max(q.LargestPayload, f.lastHour[q.Queue].LargestPayload)
	if largest <= largePayloadBytes {
		return nil
	}
	return &Finding{
		Summary:  "Payloads are over 256 KiB",
		Evidence: fmt.Sprintf("The largest that is waiting, or ran in the last hour, has %d KiB. Enqueue refuses one over 1,024 KiB.", (largest+1023)>>10),
		NextStep: "Store the data in a table or an object store, and enqueue a reference to it.",
	}
}

func backlog(q QueueStatus) string {
	text := q.count("ready", q.Ready, "job") + " ready"
	if q.Ready > 0 {
		text += ", the oldest for " + q.OldestReady.String()
	}
	return text
}

func holds(q QueueStatus) string {
	texts := make([]string, len(q.HeldBy))
	for i, hold := range q.HeldBy {
		texts[i] = hold.Text()
	}
	if len(texts) == 0 {
		return ""
	}
	return " (" + strings.Join(texts, ", ") + ")"
}

func (q QueueStatus) about(field string, n int64) string { return q.mark(field) + fmt.Sprint(n) }

func (q QueueStatus) count(field string, n int64, noun string) string {
	return q.mark(field) + wording.Plural(n, noun)
}

func (q QueueStatus) mark(field string) string {
	if q.IsEstimate(field) {
		return "~"
	}
	return ""
}
