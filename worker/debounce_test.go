package worker_test

import (
	"testing"
	"time"

	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

var debounced = jobs.DebounceKey("document")

func TestDebounceRunsOnlyTheLastPayload(t *testing.T) {
	r := newRig(t)
	var started journal
	r.start(worker.Config{}, worker.AtLeastOnce(items, started.note), bystander)
	id := r.enqueue(1, debounced, jobs.Delay(time.Hour))
	r.letClaim()
	if second, third := r.enqueue(2, debounced, jobs.Delay(time.Hour)), r.enqueue(3, debounced); second != id || third != id {
		t.Errorf("the ids were %d, %d and %d, want one", id, second, third)
	}
	r.awaitEmpty()
	started.expect(t, 3)
}

func TestDebounceLeavesARunningJobAlone(t *testing.T) {
	r := newRig(t)
	var started journal
	l := newLatch(t)
	r.start(worker.Config{}, worker.AtLeastOnce(items, started.then(l.holding(1))))
	first := r.enqueue(1, debounced, inLine)
	l.awaitReached(t, 1)
	if second, third := r.enqueue(2, debounced, inLine), r.enqueue(3, debounced, inLine); second == first || third != second {
		t.Errorf("the ids were %d, %d and %d, want one new job", first, second, third)
	}
	l.open()
	r.awaitEmpty()
	started.expect(t, 1, 3)
}

func TestDebounceThatRacesClaimsLosesNoLastPayload(t *testing.T) {
	r := newRig(t)
	var started journal
	r.start(worker.Config{}, worker.AtLeastOnce(items, started.note))
	r.start(worker.Config{}, worker.AtLeastOnce(items, started.note))
	r.await(`SELECT count(*) = 2 FROM stint.workers`)
	last := map[int64]int{}
	for n := 0; n < 200 || len(last) < 10; n++ {
		last[r.enqueue(n, debounced)] = n
	}
	for _, e := range started.await(t, len(last)) {
		if e.Payload.N != last[e.ID] {
			t.Errorf("job %d ran with item %d, but was last given %d", e.ID, e.Payload.N, last[e.ID])
		}
	}
}

func TestMaxDebounceLetsABusyKeyRun(t *testing.T) {
	r := newRig(t)
	r.configure("items", jobs.Changes{MaxDebounce: new(200 * time.Millisecond)})
	r.start(worker.Config{}, worker.AtLeastOnce(items, new(journal).note))
	first := r.enqueue(1, debounced, jobs.Delay(200*time.Millisecond))
	if !eventually(func() bool { return r.enqueue(2, debounced, jobs.Delay(time.Hour)) != first }) {
		t.Fatal("the job was put off for ever")
	}
	r.awaitJob(first, "succeeded attempts=1")
}
