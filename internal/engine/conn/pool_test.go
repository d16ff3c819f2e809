package conn

import (
	"context"
	"testing"
	"time"

	"github.com/stintq/stint/internal/dev/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func TestTimedOutConnectionGivesUpItsPlaceAtOnce(t *testing.T) {
	t.Parallel()
	pool, err := openPool(testdb.New(t), 1, 0, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer pool.Close()
	if _, err := pool.Exec(t.Context(), `SELECT`); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if _, err := pool.Exec(ctx, `SELECT pg_sleep(30)`); err == nil {
		t.Fatal("the statement did not time out")
	}
	if n := pool.Stat().AcquiredConns(); n != 0 {
		t.Errorf("%d connections still hold a place, want 0", n)
	}
}
