package check

import (
	"testing"
	"time"
)

// sound is a history that breaks no rule. Job n is Jobs[n-1].
func sound() *History {
	effect := func(id, start, end int64) Effect { return Effect{id, time.Unix(start, 0), time.Unix(end, 0)} }
	h := &History{
		Rules: map[string]Rules{"mail": {AtLeastOnce: true}, "payouts": {AtMostOnce: true}, "limited": {MaxRunning: 2, PerTenant: 1, Rate: 1, Burst: 2}},
		Receipts: []Receipt{
			{Order: 1, First: 1, IDs: []int64{1, 2, 3, 4, 5}, Outcome: Committed},
			{Order: 2, First: 6, IDs: []int64{6}, Outcome: InDoubt},
			{Order: 3, First: 20, IDs: []int64{20}, Outcome: InDoubt},
			{Order: 4, First: 21, IDs: []int64{21}, Outcome: RolledBack},
		},
		Orders: []int64{1, 2},
		Jobs: []Job{
			{Queue: "line", Number: 1, OrderingKey: "k", Parent: true}, {Queue: "line", Number: 2, OrderingKey: "k"},
			{Queue: "mail", Number: 3}, {Queue: "payouts", Number: 4},
			{Queue: "limited", Number: 5, Tenant: "a"}, {Queue: "limited", Number: 6, Tenant: "b"},
			{Queue: "ticks", Tick: 100}, {Queue: "ticks", Tick: 101}, {Queue: "follow-ups", Number: -1},
		},
		Effects: []Effect{effect(1, 0, 1), effect(2, 1, 2), effect(5, 0, 1), effect(6, 0, 1), effect(7, 0, 0), effect(8, 0, 0), effect(9, 0, 0)},
		Sends:   []Send{{JobID: 3, Flagged: true}, {JobID: 3}, {JobID: 4}},
	}
	h.Rules["trips"], h.Rules["drafts"] = Rules{Steps: []string{"a", "b"}}, Rules{Debounced: true}
	h.Jobs = append(h.Jobs, Job{Queue: "trips", Number: 7}, Job{Queue: "drafts", Number: 9, Key: "d"})
	h.Receipts = append(h.Receipts, Receipt{First: 7, IDs: []int64{10}, Outcome: Committed},
		Receipt{First: 8, IDs: []int64{11}, Outcome: Committed, Key: "d"}, Receipt{First: 9, IDs: []int64{11}, Outcome: Committed, Key: "d"})
	h.Effects, h.Trail = append(h.Effects, effect(10, 0, 0), effect(11, 0, 1)), []Mark{{10, "a"}, {10, "b"}}
	h.Jobs[1].After, h.Jobs[1].Expires = []int64{1}, time.Unix(1, 0)
	for i := range h.Jobs {
		h.Jobs[i].ID, h.Jobs[i].State = int64(i+1), "succeeded"
	}
	return h
}

func TestSoundHistoryPasses(t *testing.T) {
	if v := Check(sound()); len(v) > 0 {
		t.Error(v)
	}
}

func TestACancelledJobsKeyMayMakeAnother(t *testing.T) {
	h := sound()
	h.Jobs = append(h.Jobs, Job{ID: 30, Number: 30, State: "cancelled", Fickle: true}, Job{ID: 31, Number: 30, State: "succeeded"})
	h.Effects = append(h.Effects, Effect{JobID: 31})
	h.Receipts = append(h.Receipts, Receipt{First: 30, IDs: []int64{30}, Outcome: Committed}, Receipt{First: 30, IDs: []int64{31}, Outcome: Committed})
	if v := Check(h); len(v) > 0 {
		t.Error(v)
	}
}

func TestEachBreachIsFound(t *testing.T) {
	for name, c := range map[string]struct {
		rule  Rule
		spoil func(*History)
	}{
		"committed job missing":     {Lost, func(h *History) { h.Jobs = h.Jobs[1:] }},
		"order without its job":     {Lost, func(h *History) { h.Orders = append(h.Orders, 3) }},
		"follow-up missing":         {Lost, func(h *History) { h.Jobs = h.Jobs[:8] }},
		"job without its order":     {Phantom, func(h *History) { h.Orders = h.Orders[:1] }},
		"rolled-back job":           {Phantom, func(h *History) { h.Jobs = append(h.Jobs, Job{ID: 21, Number: 21}) }},
		"rolled-back job sent":      {Phantom, func(h *History) { h.Sends = append(h.Sends, Send{JobID: 21}) }},
		"key with two jobs":         {KeyTwice, func(h *History) { h.Jobs = append(h.Jobs, Job{ID: 30, Number: 4}) }},
		"job still waiting":         {Unfinished, func(h *History) { h.Jobs[2].State = "ready" }},
		"AtLeastOnce job given up":  {Unfinished, func(h *History) { h.Jobs[2].Reason = "outcome_unknown" }},
		"effect twice":              {EffectTwice, func(h *History) { h.Effects = append(h.Effects, h.Effects[6]) }},
		"success with no effect":    {EffectAstray, func(h *History) { h.Effects = h.Effects[1:] }},
		"effect of a dead letter":   {EffectAstray, func(h *History) { h.Jobs[1].State = "dead" }},
		"success with no send":      {EffectAstray, func(h *History) { h.Sends = h.Sends[:2] }},
		"payout twice":              {SentTwice, func(h *History) { h.Sends = append(h.Sends, Send{JobID: 4, Flagged: true}) }},
		"repeat with no flag":       {Unflagged, func(h *History) { h.Sends[0].Flagged = false }},
		"repeat under another key":  {Unflagged, func(h *History) { h.Sends[0].OutboundKey = "other" }},
		"line in reverse":           {OutOfOrder, func(h *History) { h.Effects[0].JobID, h.Effects[1].JobID = 2, 1 }},
		"line overlapping":          {OutOfOrder, func(h *History) { h.Effects[0].End = time.Unix(2, 0) }},
		"too many running":          {OverLimit, func(h *History) { h.Rules["limited"] = Rules{MaxRunning: 1} }},
		"too many for one tenant":   {OverLimit, func(h *History) { h.Jobs[5].Tenant = "a" }},
		"too fast":                  {OverLimit, func(h *History) { h.Rules["limited"] = Rules{Rate: 1, Burst: 1} }},
		"waiter too soon":           {Early, func(h *History) { h.Jobs[0].After = []int64{2} }},
		"waiter stranded":           {Unfinished, func(h *History) { h.Jobs[1].State = "waiting" }},
		"start after expiry":        {Late, func(h *History) { h.Jobs[1].Expires = time.Unix(0, 0) }},
		"expired with no expiry":    {Unfinished, func(h *History) { h.Jobs[0].State = "expired" }},
		"cancelled by nobody":       {Unfinished, func(h *History) { h.Jobs[0].State = "cancelled" }},
		"stale debounce":            {Lost, func(h *History) { h.Jobs[10].Number = 8 }},
		"two live for a unique key": {KeyTwice, func(h *History) { h.Jobs[0].Key = "d" }},
		"step twice":                {StepAstray, func(h *History) { h.Trail = append(h.Trail, Mark{10, "b"}) }},
		"step not undone":           {StepAstray, func(h *History) { h.Jobs[9].State = "cancelled" }},
		"undo in the wrong order": {StepAstray, func(h *History) {
			h.Jobs[9].State, h.Trail = "cancelled", append(h.Trail, Mark{10, "undo a"}, Mark{10, "undo b"})
		}},
		"tick twice":                  {TickAstray, func(h *History) { h.Jobs[7].Tick = 100 }},
		"tick missed":                 {TickAstray, func(h *History) { h.Jobs[7].Tick = 102 }},
		"attempt charged for a fault": {AttemptWasted, func(h *History) { h.Jobs[0].Charged = "timed out" }},
	} {
		h := sound()
		c.spoil(h)
		if v := Check(h); len(v[c.rule]) == 0 {
			t.Errorf("%s: want %q, got %v", name, c.rule, v)
		}
	}
}
