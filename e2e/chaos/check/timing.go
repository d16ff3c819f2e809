package check

import (
	"maps"
	"slices"
	"time"
)

// An effect that committed ran wholly within its lease, so the ledger's times show which leases overlapped.

// group sorts effects by their start, under the key of their job. The empty key is left out.
func group(h *History, jobs map[int64]*Job, key func(*Job) string) map[string][]Effect {
	groups := map[string][]Effect{}
	for _, e := range h.Effects {
		if j := jobs[e.JobID]; j != nil && key(j) != "" {
			groups[key(j)] = append(groups[key(j)], e)
		}
	}
	for _, effects := range groups {
		slices.SortFunc(effects, func(a, b Effect) int { return a.Start.Compare(b.Start) })
	}
	return groups
}

// order checks that a key's jobs ran one at a time, by id. A job whose commit was in doubt may have
// committed after its producer went on, so it has no fixed place.
func (v Violations) order(h *History, jobs map[int64]*Job, confirmed map[int64]bool) {
	for key, effects := range group(h, jobs, func(j *Job) string { return j.OrderingKey }) {
		v.overlap(OutOfOrder, key, effects, 1)
		var last int64
		for _, e := range effects {
			if e.JobID < last && confirmed[e.JobID] {
				v.add(OutOfOrder, "%s: job %d ran after job %d", key, e.JobID, last)
			}
			last = max(last, e.JobID)
		}
	}
}

func (v Violations) limits(h *History, jobs map[int64]*Job) {
	for queue, rules := range h.Rules {
		if rules.MaxRunning == 0 && rules.PerTenant == 0 && rules.Rate == 0 {
			continue
		}
		within := func(key func(*Job) string) map[string][]Effect {
			return group(h, jobs, func(j *Job) string {
				if j.Queue != queue {
					return ""
				}
				return key(j)
			})
		}
		all := within(func(*Job) string { return queue })[queue]
		if rules.MaxRunning > 0 {
			v.overlap(OverLimit, queue, all, rules.MaxRunning)
		}
		if rules.PerTenant > 0 {
			for tenant, effects := range within(func(j *Job) string { return j.Tenant }) {
				v.overlap(OverLimit, tenant, effects, rules.PerTenant)
			}
		}
		if rules.Rate > 0 {
			v.rate(queue, all, rules)
		}
	}
}

func (v Violations) overlap(rule Rule, name string, effects []Effect, limit int) {
	var running []Effect
	for _, e := range effects {
		running = append(slices.DeleteFunc(running, func(o Effect) bool { return !o.End.After(e.Start) }), e)
		if len(running) > limit {
			v.add(rule, "%s: job %d made %d at once", name, e.JobID, len(running))
		}
	}
}

func (v Violations) rate(queue string, effects []Effect, rules Rules) {
	tokens := rules.Burst
	for i, e := range effects {
		if i > 0 {
			tokens = min(rules.Burst, tokens+rules.Rate*e.Start.Sub(effects[i-1].Start).Seconds())
		}
		if tokens--; tokens < 0 {
			v.add(OverLimit, "%s: job %d started too soon", queue, e.JobID)
			tokens = 0
		}
	}
}

// ticks checks a schedule that ticks every second and makes up for all that it misses.
func (v Violations) ticks(h *History) {
	count := map[int64]int{}
	for _, j := range h.Jobs {
		if j.Tick != 0 {
			count[j.Tick]++
		}
	}
	seen := slices.Sorted(maps.Keys(count))
	if len(seen) == 0 {
		v.add(TickAstray, "the schedule never fired")
		return
	}
	for tick := seen[0]; tick <= seen[len(seen)-1]; tick++ {
		if count[tick] != 1 {
			v.add(TickAstray, "%s has %d jobs", time.Unix(tick, 0).UTC().Format(time.TimeOnly), count[tick])
		}
	}
}

// callTime is how long a busy machine may take from a worker's look at the clock to its handler's.
const callTime = 100 * time.Millisecond

// starts checks that a job started after the end of all that it waits for, and before its expiry.
func (v Violations) starts(h *History, jobs map[int64]*Job) {
	ended := make(map[int64]time.Time, len(h.Effects))
	for _, e := range h.Effects {
		ended[e.JobID] = e.End
	}
	for _, e := range h.Effects {
		j := jobs[e.JobID]
		if j == nil {
			continue
		}
		for _, blocker := range j.After {
			if end, ok := ended[blocker]; !ok || e.Start.Before(end) {
				v.add(Early, "job %d did not wait for job %d", j.ID, blocker)
			}
		}
		if late := e.Start.Sub(j.Expires); !j.Expires.IsZero() && late > callTime {
			v.add(Late, "job %d started %v late", j.ID, late)
		}
	}
}

// keys checks that the jobs of a unique or debounce key ran one at a time, and that a debounce ran its last payload.
func (v Violations) keys(h *History, jobs map[int64]*Job) {
	ran := map[string]int64{}
	for key, effects := range group(h, jobs, func(j *Job) string { return j.Key }) {
		v.overlap(KeyTwice, key, effects, 1)
		ran[key] = jobs[effects[len(effects)-1].JobID].Number
	}
	for _, r := range h.Receipts {
		if r.Key == "" || r.Outcome != Committed {
			continue
		}
		if j := jobs[r.IDs[0]]; j != nil && h.Rules[j.Queue].Debounced && ran[r.Key] < r.First {
			v.add(Lost, "%s: number %d was enqueued, and %d ran last", r.Key, r.First, ran[r.Key])
		}
	}
}
