package upkeep

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/db"
)

// silent is a database that answers no query.
type silent struct{ db.DBTX }

func (silent) Query(ctx context.Context, _ string, _ ...any) (pgx.Rows, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestStopWaitsASecondForTheAnswerToARescue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k, began := &Keeper{queries: db.New(silent{})}, time.Now()
		running, stop := context.WithCancel(t.Context())
		time.AfterFunc(time.Minute, stop)
		if err := k.rescue(running); err == nil || time.Since(began) != time.Minute+time.Second {
			t.Errorf("it gave %v, %v after the stop", err, time.Since(began)-time.Minute)
		}
	})
}
