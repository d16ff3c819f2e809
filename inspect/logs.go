package inspect

import (
	"context"
	"fmt"
	"time"

	"github.com/stintq/stint/internal/store"
	"github.com/stintq/stint/jobs"
)

// Log is what a handler with worker.KeepLogs logged in one attempt.
type Log struct {
	Attempt   int       `json:"attempt"`
	StartedAt time.Time `json:"started_at"`
	Text      string    `json:"text"` // the last 64 KiB
}

// Logs returns the logs of a job's last 20 attempts, oldest first. That of a running attempt is up to a second behind.
func Logs(ctx context.Context, db jobs.DB, id int64) ([]Log, error) {
	logs, err := store.Decode[[]Log](store.Queries(db).JobLogs(ctx, id))
	if err != nil {
		return nil, fmt.Errorf("read the logs of job %d: %w", id, err)
	}
	return logs, nil
}
