package dashboard

import (
	"context"
	"fmt"
	"time"

	"github.com/stintq/stint/internal/store"
	"github.com/stintq/stint/jobs"
)

// activity is the past hour of every queue in which an attempt ended.
type activity struct {
	// Until is the database's time, at which the last minute is still under way.
	Until time.Time
	// Queues has 60 minutes for each queue, oldest first.
	Queues map[string][]minute
}

// minute counts the attempts that ended in one minute.
type minute struct {
	Succeeded int64
	Failed    int64 // retried or died
}

// readActivity reads all queues in one query, which is cheaper than inspect.History for one queue.
func readActivity(ctx context.Context, conn jobs.DB) (*activity, error) {
	found, err := store.Decode[struct {
		Until  time.Time
		Queues map[string][][3]int64 // the minute in Unix seconds, then the two counts
	}](store.Queries(conn).RecentOutcomes(ctx))
	if err != nil {
		return nil, fmt.Errorf("read the last hour's statistics: %w", err)
	}
	hour := &activity{Until: found.Until, Queues: map[string][]minute{}}
	for queue, rows := range found.Queues {
		minutes := make([]minute, 60)
		for _, row := range rows {
			if age := found.Until.Unix()/60 - row[0]/60; age >= 0 && age < 60 {
				minutes[59-age] = minute{Succeeded: row[1], Failed: row[2]}
			}
		}
		hour.Queues[queue] = minutes
	}
	return hour, nil
}
