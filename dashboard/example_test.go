package dashboard_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/stintq/stint/dashboard"
	"github.com/stintq/stint/internal/dev/testdb"
)

func ExampleNew() {
	pool, done := testdb.Example()
	defer done()
	requireLogin := func(next http.Handler) http.Handler { return next } // the application's own

	mux := http.NewServeMux()
	mux.Handle("/admin/jobs/", requireLogin(dashboard.New(pool, dashboard.Config{AllowChanges: true})))

	page := httptest.NewRecorder()
	mux.ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/admin/jobs/dead", nil))
	fmt.Println(page.Code, page.Header().Get("Content-Type"))
	// Output: 200 text/html; charset=utf-8
}
