package job

import (
	"math"
	"testing"
	"time"
)

func TestBackoff(t *testing.T) {
	widest := Queue{BackoffBase: 1, BackoffCap: math.MaxInt64}
	for _, c := range []struct {
		Queue
		attempt   int
		low, high time.Duration
	}{
		{DefaultQueue, 1, 3750 * time.Millisecond, 6250 * time.Millisecond},
		{DefaultQueue, 2, 7500 * time.Millisecond, 12500 * time.Millisecond},
		{DefaultQueue, 9, 16 * time.Minute, 1600 * time.Second},
		{DefaultQueue, 31, 45 * time.Minute, time.Hour},
		{DefaultQueue, 64, 45 * time.Minute, time.Hour},
		{DefaultQueue, 10_000, 45 * time.Minute, time.Hour},
		{DefaultQueue, math.MaxInt32, 45 * time.Minute, time.Hour},
		{widest, 1, 1, 1},
		{widest, 10_000, math.MaxInt64 / 4 * 3, math.MaxInt64},
	} {
		least, most := time.Duration(math.MaxInt64), time.Duration(0)
		for range 1000 {
			wait := c.Backoff(c.attempt)
			least, most = min(least, wait), max(most, wait)
		}
		if least < c.low || most > c.high || most-least < (c.high-c.low)/2 {
			t.Errorf("after attempt %d the waits span %v to %v, want about %v to %v", c.attempt, least, most, c.low, c.high)
		}
	}
}
