package check

import "fmt"

// A Rule is a promise that a run can break.
type Rule string

// The rules, worded as what must not happen.
const (
	Lost          Rule = "committed job lost"
	Phantom       Rule = "job from no committed transaction"
	KeyTwice      Rule = "two jobs for one key"
	Unfinished    Rule = "job unfinished, or dead for no cause"
	EffectTwice   Rule = "transactional effect twice"
	EffectAstray  Rule = "effect without success, or the reverse"
	SentTwice     Rule = "AtMostOnce job sent twice"
	Unflagged     Rule = "repeated send not flagged, or under another key"
	OutOfOrder    Rule = "order broken"
	OverLimit     Rule = "limit exceeded"
	TickAstray    Rule = "tick with no job, or two"
	AttemptWasted Rule = "attempt used up by an outage"
	Early         Rule = "waiter started early"
	Late          Rule = "job started after its expiry"
	StepAstray    Rule = "step or undo twice, missing or out of order"
)

// AllRules lists every rule that [Check] applies.
var AllRules = []Rule{
	Lost, Phantom, KeyTwice, Unfinished, EffectTwice, EffectAstray, SentTwice, Unflagged, OutOfOrder, OverLimit, TickAstray, AttemptWasted,
	Early, Late, StepAstray,
}

// Violations describes each breach, by rule.
type Violations map[Rule][]string

func (v Violations) add(rule Rule, format string, args ...any) {
	v[rule] = append(v[rule], fmt.Sprintf(format, args...))
}

// Check returns every way in which h breaks a rule.
func Check(h *History) Violations {
	v := Violations{}
	jobs := make(map[int64]*Job, len(h.Jobs))
	for i := range h.Jobs {
		j := &h.Jobs[i]
		if jobs[j.ID] != nil {
			v.add(Phantom, "job %d is in two tables", j.ID)
		}
		jobs[j.ID] = j
	}
	confirmed := v.existence(h, jobs)
	v.outcomes(h, jobs)
	v.order(h, jobs, confirmed)
	v.limits(h, jobs)
	v.ticks(h)
	v.starts(h, jobs)
	v.keys(h, jobs)
	v.flows(h)
	return v
}

// existence checks that a job exists if and only if its transaction committed. The order written in
// that transaction settles the cases in doubt. It returns the jobs whose producer saw them commit.
func (v Violations) existence(h *History, jobs map[int64]*Job) (confirmed map[int64]bool) {
	ordered := make(map[int64]bool, len(h.Orders))
	for _, order := range h.Orders {
		ordered[order] = true
	}
	idOf := make(map[int64]int64, len(h.Jobs))
	due := make(map[int64]bool, len(h.Jobs))
	for _, j := range h.Jobs {
		// A cancel frees the key, so a producer's repeat may then make a later job.
		if other, twice := idOf[j.Number]; twice && j.Number != 0 && jobs[min(other, j.ID)].State != "cancelled" {
			v.add(KeyTwice, "jobs %d and %d both have number %d", other, j.ID, j.Number)
		}
		idOf[j.Number] = j.ID
		if j.Parent && j.State == "succeeded" {
			due[-j.Number] = true
		}
	}
	for number := range due {
		if idOf[number] == 0 {
			v.add(Lost, "job %d succeeded, and its follow-up is missing", idOf[-number])
		}
	}

	confirmed = make(map[int64]bool, len(h.Jobs))
	for _, r := range h.Receipts {
		if r.Outcome == RolledBack || r.Outcome == InDoubt && !ordered[r.Order] {
			continue
		}
		for i, id := range r.IDs {
			number := r.First + int64(i)
			if !due[number] {
				confirmed[id] = r.Outcome == Committed
			}
			due[number] = true
			if j := jobs[id]; j == nil || j.Number != number && (r.Key == "" || j.Key != r.Key) {
				v.add(Lost, "order %d (%s) was told of job %d, and the database has %d", r.Order, r.Outcome, id, idOf[number])
			}
		}
	}
	for _, j := range h.Jobs {
		if j.Tick == 0 && !due[j.Number] && jobs[j.Flow] == nil {
			v.add(Phantom, "job %d in %s", j.ID, j.Queue)
		}
	}
	return confirmed
}

// outcomes compares each job's end with the ledger and the provider's log.
func (v Violations) outcomes(h *History, jobs map[int64]*Job) {
	effects := make(map[int64]int, len(h.Effects))
	for _, e := range h.Effects {
		if effects[e.JobID]++; jobs[e.JobID] == nil {
			v.add(Phantom, "the ledger has job %d, which does not exist", e.JobID)
		}
	}
	sends := map[int64][]Send{}
	for _, s := range h.Sends {
		if sends[s.JobID] = append(sends[s.JobID], s); jobs[s.JobID] == nil {
			v.add(Phantom, "the provider saw job %d, which does not exist", s.JobID)
		}
	}

	for _, j := range h.Jobs {
		rules := h.Rules[j.Queue]
		outside := rules.AtLeastOnce || rules.AtMostOnce
		succeeded := j.State == "succeeded"
		if !endedWell(j, rules, jobs[j.Flow]) {
			v.add(Unfinished, "job %d in %s is %s %s", j.ID, j.Queue, j.State, j.Reason)
		}
		if j.Charged != "" {
			v.add(AttemptWasted, "job %d in %s: %s", j.ID, j.Queue, j.Charged)
		}
		switch n := effects[j.ID]; {
		case n > 1:
			v.add(EffectTwice, "job %d in %s is in the ledger %d times", j.ID, j.Queue, n)
		case (n == 1) != (succeeded && (!outside || j.Hooked)):
			v.add(EffectAstray, "job %d in %s is %s, and in the ledger %d times", j.ID, j.Queue, j.State, n)
		}
		if outside && (succeeded || j.Reason == "unrecorded") && len(sends[j.ID]) == 0 {
			v.add(EffectAstray, "job %d in %s is %s, and was never sent", j.ID, j.Queue, j.State)
		}
		v.repeats(j, rules, sends[j.ID])
	}
}

// endedWell reports whether the workload or a fault explains how j ended. The parent is its flow, if it has one.
func endedWell(j Job, rules Rules, parent *Job) bool {
	switch j.State {
	case "cancelled":
		return j.Fickle || rules.Debounced || parent != nil && parent.State == "cancelled"
	case "discarded":
		return parent != nil && (j.Doomed || parent.State == "cancelled")
	case "expired":
		return !j.Expires.IsZero()
	}
	switch j.Reason {
	case "permanent", "undone":
		return j.Doomed
	case "crashed":
		return j.Crashes >= 5
	case "outcome_unknown":
		return rules.AtMostOnce
	case "unrecorded":
		return j.Hooked
	}
	return j.State == "succeeded" && !j.Doomed
}

// repeats allows the one send that has no flag to come at any point: a frozen worker's first attempt
// may reach the provider after the second.
func (v Violations) repeats(j Job, rules Rules, sends []Send) {
	if rules.AtMostOnce && len(sends) > 1 {
		v.add(SentTwice, "job %d was sent %d times", j.ID, len(sends))
		return
	}
	unflagged := 0
	for _, s := range sends {
		if !s.Flagged {
			unflagged++
		}
		if s.OutboundKey != sends[0].OutboundKey {
			v.add(Unflagged, "job %d was sent as %s and as %s", j.ID, sends[0].OutboundKey, s.OutboundKey)
		}
	}
	if unflagged > 1 {
		v.add(Unflagged, "job %d was sent %d times with no flag", j.ID, unflagged)
	}
}
