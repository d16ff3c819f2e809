package claim

import (
	"cmp"
	"slices"
	"time"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/engine/job"
)

// A queue is what the claimer knows of one.
type queue struct {
	*job.Queue
	lanes lanes
	// notBefore is when a limit or a pause lets it be tried again.
	notBefore time.Time
	paused    bool
	// turn is the claimer's as of the queue's last claim.
	turn int64
	// plain says that stint._claim_plain would have taken its last job.
	plain bool
	// group is its limit group as of triedAt, its last claim.
	group   string
	triedAt time.Time
}

// groupAt forgets the group in time, since the queue may have left it while others kept it from being tried.
func (q *queue) groupAt(now time.Time) string {
	if now.Sub(q.triedAt) > 10*time.Second {
		return ""
	}
	return q.group
}

// fewLanes is how many can be tried blindly for less than it costs to look first.
const fewLanes = 4

// expectJobs has the next claim try the queue without looking first.
func (q *queue) expectJobs() {
	for _, l := range q.lanes {
		l.due, l.heldUntil = l.due || l.Lane == 0 || len(q.lanes) <= fewLanes, time.Time{}
	}
}

// A lane's number is twice its priority, plus one if its jobs have tenants.
const (
	firstLane = -200
	pastLanes = 202
)

// cursorLag keeps a cursor behind the present, so that a job whose transaction takes a
// moment to commit does not land behind it and wait for a sweep.
const cursorLag = 25 * time.Millisecond

// laneStart is a cursor before any job.
var laneStart = time.Date(1, 1, 1, 0, 0, 0, 0, time.UTC)

// A lane is one priority of one queue, with the cursor from which this worker claims it.
// It goes to stint._claim, and comes back from it, as JSON.
type lane struct {
	Lane   int32     `json:"lane"`
	RunAt  time.Time `json:"run_at"`
	ID     int64     `json:"id"`
	Tenant string    `json:"tenant,omitempty"`
	due    bool
	// heldUntil is when its tenants' rules may let a job start, if they have just let none.
	heldUntil time.Time
}

func (l *lane) moveTo(runAt time.Time, id int64, now time.Time) {
	if limit := now.Add(-cursorLag); runAt.After(limit) {
		runAt, id = limit, 0
	}
	l.RunAt, l.ID = runAt.UTC(), id
}

// lanes are those in which a queue has had jobs, in order. None is forgotten: a lane
// that has just been emptied is the one with the most dead entries to skip.
type lanes []*lane

func (ls *lanes) get(number int32) *lane {
	i, found := slices.BinarySearchFunc(*ls, number, func(l *lane, n int32) int { return cmp.Compare(l.Lane, n) })
	if !found {
		*ls = slices.Insert(*ls, i, &lane{Lane: number, RunAt: laneStart})
	}
	return (*ls)[i]
}

// firstDue returns the time from which a lane is worth a claim, which may be zero, and whether any is due at all.
func (ls lanes) firstDue() (at time.Time, due bool) {
	for _, l := range ls {
		if l.due && (!due || l.heldUntil.Before(at)) {
			at, due = l.heldUntil, true
		}
	}
	return at, due
}

// toClaim lists the lanes to claim from by priority, the one with tenants first in each.
func (ls lanes) toClaim(now time.Time) []*lane {
	due := slices.DeleteFunc(slices.Clone(ls), func(l *lane) bool { return !l.due || l.heldUntil.After(now) })
	slices.SortFunc(due, func(a, b *lane) int { return cmp.Compare(a.Lane^1, b.Lane^1) })
	return due
}

// addRanges asks stint._look about the whole queue if sweep is set, and otherwise
// about all but what lies behind the cursors.
func (ls lanes) addRanges(p *db.LookParams, queue string, sweep bool) {
	from := lane{Lane: firstLane, RunAt: laneStart}
	add := func(below int32) {
		p.Queues, p.Lanes, p.BelowLanes = append(p.Queues, queue), append(p.Lanes, from.Lane), append(p.BelowLanes, below)
		p.RunAts, p.Ids = append(p.RunAts, from.RunAt), append(p.Ids, from.ID)
	}
	if !sweep {
		for _, l := range ls {
			add(l.Lane)
			from = *l
		}
	}
	add(pastLanes)
}
