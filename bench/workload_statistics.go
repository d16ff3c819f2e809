package main

import (
	"math"
	"runtime"
	"sync"
	"time"

	"github.com/stintq/stint/internal/statistics"
)

const statisticsCost metric = "% of the drain's time"

// A worker cannot turn its statistics off, so the same counting is done again by itself, and timed
// as if none of it could overlap with other work.
func init() {
	register(workload{
		name:      "statistics",
		title:     "What statistics cost a worker that drains 300,000 no-op jobs",
		order:     176,
		inHarness: true,
		cases: each(func(t *trial) error {
			if err := t.drain(backlog{jobs: t.size(drainJobs)}, spec{}, 0); err != nil {
				return err
			}
			reports := int(math.Ceil(t.result.Seconds / 3)) // a worker reports every 3 seconds, and as it stops
			var recorder statistics.Recorder
			start := time.Now()
			for range reports {
				countAttempts(&recorder, t.result.Jobs/reports)
				if err := recorder.Flush(t.ctx, t.db); err != nil {
					return err
				}
			}
			t.set(statisticsCost, 100*time.Since(start).Seconds()/t.result.Seconds)
			return nil
		}, stint),
		targets: []target{{of: "statistics/stint", metric: statisticsCost, atMost: 5}},
	})
}

// countAttempts counts from every core at once, so that the recorder's lock is contended.
func countAttempts(recorder *statistics.Recorder, attempts int) {
	cores, due := runtime.GOMAXPROCS(0), time.Now()
	var group sync.WaitGroup
	for core := range cores {
		group.Go(func() {
			for n := core; n < attempts; n += cores {
				wait := time.Duration(n) * 10 * time.Microsecond
				recorder.Ended(statistics.Attempt{Queue: "q0", First: true, DueAt: due, Ran: true, Wait: wait, Run: time.Microsecond, Completion: wait})
			}
		})
	}
	group.Wait()
}
