package slots

import (
	"slices"
	"testing"
	"time"

	"github.com/stintq/stint/internal/engine/job"
)

// A rig is one slot for a queue and one of a worse rank, with stand-ins for the other parts.
type rig struct {
	*Slots
	queue, lesser job.Queue
	started       chan []*job.Attempt
	settled       chan job.Ending
}

type idleClaimer struct{}

func (idleClaimer) Wake()           {}
func (idleClaimer) Sweep()          {}
func (idleClaimer) Announce(string) {}
func (idleClaimer) Release(int64)   {}

// taskFunc is a job.Task that cannot be interrupted.
type taskFunc func()

func (f taskFunc) Run()              { f() }
func (taskFunc) Interrupt(job.Cause) {}
func (taskFunc) InHandler() bool     { return true }

// newRig's tasks each last until the test receives their attempts from started.
func newRig(t *testing.T, batchSize int) *rig {
	t.Parallel()
	r := &rig{queue: job.DefaultQueue, started: make(chan []*job.Attempt), settled: make(chan job.Ending, 10)}
	r.queue.BatchSize = batchSize
	r.lesser = r.queue
	r.lesser.Rank++
	r.Slots = New(Config{
		Queues: []*job.Queue{&r.queue, &r.lesser}, Concurrency: 1, Lease: time.Hour, Claimer: idleClaimer{},
		NewTask: func(attempts []*job.Attempt, _ time.Time) job.Task {
			attempts = slices.Clone(attempts)
			return taskFunc(func() { r.started <- attempts })
		},
		Settle:    func(e job.Ending, _ bool) { r.settled <- e },
		OnHolding: func() {},
		RetryAt:   func(*job.Queue) time.Time { return time.Time{} },
		Paused:    func(*job.Queue) bool { return false },
	})
	t.Cleanup(r.Close)
	return r
}

func (r *rig) claimed(id, token int64) job.Info {
	return job.Info{ID: id, Token: token, Queue: &r.queue, ClaimedAt: time.Now()}
}

func TestALateOutcomeLeavesANewerClaimOfItsJobHeld(t *testing.T) {
	r := newRig(t, 1)
	r.Admit([]job.Info{r.claimed(7, 1)}, nil)
	first := <-r.started
	r.Admit([]job.Info{r.claimed(7, 2)}, nil)
	second := <-r.started

	if r.Recorded(first...); r.Held() != 1 {
		t.Errorf("%d jobs are held after the first attempt is recorded, want 1", r.Held())
	}
	if r.Recorded(second...); r.Held() != 0 {
		t.Errorf("%d jobs are held after both are, want 0", r.Held())
	}
}

func TestASlotThatComesFreeBeforeTheNextDemandGoesByRank(t *testing.T) {
	r := newRig(t, 1)
	r.queue.Guarantee, r.lesser.Guarantee = job.AtMostOnce, job.AtMostOnce
	due := []*job.Queue{&r.queue, &r.lesser}
	r.Demand(due)
	r.Admit([]job.Info{r.claimed(1, 1)}, map[*job.Queue]bool{&r.queue: false})
	<-r.started
	if !r.changed.Await(time.Minute, &r.mu, func() bool { return len(r.tasks) == 0 }) {
		t.Fatal("the slot stayed in use")
	}

	if asked := r.Demand(due).Queues; len(asked) != 1 || asked[0].Queue != &r.queue {
		t.Errorf("the claim asks for %+v, want the queue of the better rank", asked)
	}
}

func TestCloseFreesWhatIsKeptForAClaim(t *testing.T) {
	r := newRig(t, 1)
	r.Demand([]*job.Queue{&r.queue})
	kept := r.queues[&r.queue].reserved
	if r.Close(); kept != 1 || r.free != 1 {
		t.Errorf("%d slots were kept, and %d are free after Close", kept, r.free)
	}
}

func TestNothingIsClaimedOfAQueueThatTheWorkerHasJustSteppedBackFrom(t *testing.T) {
	r := newRig(t, 1)
	r.RetryAt = func(*job.Queue) time.Time { return time.Now().Add(time.Hour) }
	if asked := r.Demand([]*job.Queue{&r.queue}).Queues; len(asked) > 0 {
		t.Errorf("the claim asks for %+v", asked)
	}
}

func TestAJobThatHasExpiredIsGivenBackUnstarted(t *testing.T) {
	r := newRig(t, 4)
	// The database's clock is years behind this worker's, and the claim was sent a minute ago.
	dbNow := time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC)
	var batch []job.Info
	for i, options := range []string{
		`{"expires_at": "2001-01-01T02:00:59.5+02:00"}`, `{"expires_at": "2001-01-01T00:30:00Z"}`, `{"expires_at": "infinity"}`, `null`,
	} {
		info := r.claimed(int64(i), 1)
		if err := info.ReadDetails([]byte(`{"options": ` + options + `}`)); err != nil {
			t.Fatal(err)
		}
		info.ClaimedAt = info.ClaimedAt.Add(-time.Minute)
		info.SetStartBy(dbNow)
		batch = append(batch, info)
	}
	r.Admit(batch, nil)

	if started := <-r.started; len(started) != 3 || started[0].ID != 1 {
		t.Fatalf("%d jobs started, from job %d on; want all but job 0", len(started), started[0].ID)
	}
	if e := <-r.settled; e.ID != 0 || e.Cause != job.CauseUnstarted {
		t.Errorf("job %d ended with %+v, want job 0 unstarted", e.ID, e.Failure)
	}
}
