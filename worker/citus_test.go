package worker_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stintq/stint/inspect"
	"github.com/stintq/stint/worker"
)

// A table stands in for Citus's catalog. "make citus" tries the commits themselves, on real nodes.
func TestNoWorkerStartsOnCitusUntilItCommitsInTwoPhases(t *testing.T) {
	r := newRig(t)
	found := func() bool {
		diagnosis, err := inspect.Doctor(t.Context(), r.db)
		if err != nil {
			t.Fatal(err)
		}
		return slices.ContainsFunc(diagnosis.Findings, func(f inspect.Finding) bool { return f.Check == "one_phase_commit" })
	}
	r.exec(`SET LOCAL allow_system_table_mods = on; CREATE TABLE pg_catalog.pg_dist_partition (logicalrelid regclass)`)
	id := r.enqueue(1)
	err := r.newWorker(worker.Config{}, r.handler(formTx, justEffect)).Drain(t.Context())
	if err == nil || !strings.Contains(err.Error(), `run "stint migrate"`) || !found() {
		t.Errorf("before the migration, Drain returned %v, and the doctor's finding is %t", err, found())
	}
	r.expectJob(id, "ready")

	r.exec(`INSERT INTO pg_dist_partition VALUES ('stint._two_phase')`)
	r.drain(worker.Config{}, r.handler(formTx, justEffect))
	r.expectJob(id, "succeeded attempts=1")
	if found() {
		t.Error("the doctor's finding outlasts its cause")
	}
}
