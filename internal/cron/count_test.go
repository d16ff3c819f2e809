package cron

import (
	"testing"
	"time"
)

func TestCountAndNthAgreeWithNext(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"@every 7h", "*/25 1-3,23 * * *", "30 2 * * *", "0 0 L * *"} {
		spec := mustParse(t, text, "America/New_York")
		after := at(t, "2026-02-27T02:24:30.5-05:00")
		tick := after
		for n := 1; n <= 150; n++ {
			tick = spec.Next(tick)
			if before, upTo, nth := spec.Count(after, tick.Add(-1)), spec.Count(after, tick), spec.Nth(after, n); before != n-1 || upTo != n || !nth.Equal(tick) {
				t.Fatalf("%q: tick %d is %v, but Count gives %d before it and %d with it, and Nth gives %v", text, n, tick, before, upTo, nth)
			}
		}
		if n := spec.Count(tick, after.Add(time.Second)); n != 0 {
			t.Errorf("%q: %d ticks in a span that runs backwards", text, n)
		}
	}
}
