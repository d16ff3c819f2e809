package worker_test

import (
	"testing"

	"github.com/stintq/stint/worker"
)

func TestLastStatisticsOutlastASlowDatabase(t *testing.T) {
	r := newRig(t)
	slow := r.begin(`LOCK stint._statistics IN EXCLUSIVE MODE`)
	id := r.enqueue(1)
	w := r.start(worker.Config{}, r.handler(formAtLeastOnce, justEffect))
	w.awaitEvent(id, worker.EventSucceeded)
	w.cancel()
	r.await(`SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database()
		AND wait_event_type = 'Lock' AND query_start < clock_timestamp() - interval '1.2 seconds')`)
	r.commit(slow)
	if err := w.stop(); err != nil {
		t.Fatal(err)
	}
	r.expect("1", `SELECT sum(succeeded) FROM stint._statistics WHERE period = 'minute'`)
}
