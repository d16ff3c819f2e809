package metrics_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/stintq/stint/internal/dev/testdb"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/metrics"
)

func ExampleNewCollector() {
	ctx := context.Background()
	pool, done := testdb.Example()
	defer done()

	if _, err := jobs.NewQueue[string]("receipts").Enqueue(ctx, pool, "order-42"); err != nil {
		log.Panic(err)
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.NewCollector(pool, metrics.Config{Timeout: time.Minute}))

	families, err := registry.Gather()
	if err != nil {
		log.Panic(err)
	}
	for _, family := range families {
		if name := family.GetName(); name == "stint_jobs_ready" || name == "stint_up" {
			fmt.Println(name, family.GetMetric()[0].GetGauge().GetValue())
		}
	}
	// Output:
	// stint_jobs_ready 1
	// stint_up 1
}

func ExampleHandler() {
	pool, done := testdb.Example()
	defer done()

	probes := metrics.Handler(pool, metrics.Config{}) // for http.ListenAndServe
	answer := httptest.NewRecorder()
	probes.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/healthz", nil))
	fmt.Println(answer.Code, answer.Body)
	// Output: 200 ok
}
