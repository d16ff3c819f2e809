package app

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/stdlib"

	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/stinttest"
	"github.com/stintq/stint/worker"
)

func TestReceiptsAreScheduledThroughDatabaseSQL(t *testing.T) {
	db := stdlib.OpenDBFromPool(newDatabase(t))
	defer db.Close()
	tx, err := db.BeginTx(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer tx.Rollback()
	refs, err := sendTomorrow(t.Context(), tx, []int64{1, 2})
	if err != nil || len(refs) != 2 || refs[1].State != jobs.StateScheduled {
		t.Errorf("got %+v, %v", refs, err)
	}
}

func TestAReceiptIsMailedWithItsOutboundKey(t *testing.T) {
	keys := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { keys <- r.Header.Get("Idempotency-Key") }))
	defer server.Close()
	handler := worker.AtLeastOnce(receipts, mailThrough(server.URL).sendReceipt)
	if got := stinttest.RunJobs(t, newDatabase(t), handler, worker.Job[Receipt]{OutboundKey: "key-1"})[0]; got.Err != nil {
		t.Fatal(got.Err)
	}
	if key := <-keys; key != "key-1" {
		t.Errorf("the key was %q", key)
	}
}

func TestADeclinedCardIsAskedAnew(t *testing.T) {
	for declines, want := range map[int]string{2: `"declined" "declined" succeeded`, 3: `"declined" "declined" dead`} {
		var mu sync.Mutex
		answers := map[string]int{} // by key
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			mu.Lock()
			defer mu.Unlock()
			key := r.Header.Get("Idempotency-Key")
			if answers[key] == 0 {
				if answers[key] = http.StatusOK; len(answers) <= declines {
					answers[key] = http.StatusPaymentRequired
				}
			}
			w.WriteHeader(answers[key])
		}))
		defer server.Close()
		ctx, pool := t.Context(), newDatabase(t)
		w, err := worker.New(pool, worker.Config{}, worker.AtLeastOnce(cardCharges, Provider{server.URL}.charge))
		if err != nil {
			t.Fatal(err)
		}
		if _, err := cardCharges.Enqueue(ctx, pool, CardCharge{Charge: Charge{OrderID: 1, Cents: 999}}); err != nil {
			t.Fatal(err)
		}
		for range 4 { // days
			if _, err := pool.Exec(ctx, `UPDATE stint.jobs SET run_at = now()`); err != nil {
				t.Fatal(err)
			}
			if err := w.Drain(ctx); err != nil {
				t.Fatal(err)
			}
		}
		var got string
		err = pool.QueryRow(ctx, `SELECT string_agg(coalesce(result::text, state), ' ' ORDER BY id) FROM stint.all_jobs`).Scan(&got)
		if got != want {
			t.Errorf("after %d declines: got %s (%v), want %s", declines, got, err, want)
		}
	}
}
