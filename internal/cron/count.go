package cron

import (
	"math/bits"
	"time"
)

// Count returns how many ticks are later than after and no later than until. Its cost follows the
// number of days between them, not the number of ticks.
func (s Spec) Count(after, until time.Time) (n int) {
	if s.every > 0 {
		seconds := int64(s.every / time.Second)
		return int(max(until.Unix()/seconds-after.Unix()/seconds, 0))
	}
	// One local date at a time, from its first instant in the span up to but not including its end.
	for from, end := after.Add(1), until.Add(1); from.Before(end); {
		wall := from.UTC().Add(s.offset(from))
		timeOfDay := wall.Sub(wall.Truncate(day))
		length := min(day-timeOfDay, end.Sub(from))
		to := from.Add(length)
		if s.offset(from.Add(-day)) != s.offset(to.Add(day)) { // The clocks change around then.
			for tick := s.Next(from.Add(-1)); tick.Before(to); tick = s.Next(tick) {
				n++
			}
		} else if s.matchesDate(wall) {
			n += s.ticksBefore(timeOfDay+length) - s.ticksBefore(timeOfDay)
		}
		from = to
	}
	return n
}

// Nth returns the nth tick later than after, or after itself for 0. It costs about as much as Count.
func (s Spec) Nth(after time.Time, n int) time.Time {
	for _, step := range []time.Duration{day, time.Hour} {
		for passed := s.Count(after, after.Add(step)); passed < n; passed = s.Count(after, after.Add(step)) {
			after, n = after.Add(step), n-passed
		}
	}
	for range n {
		after = s.Next(after)
	}
	return after
}

// ticksBefore returns how many ticks a matching date has before a time of day.
func (s Spec) ticksBefore(timeOfDay time.Duration) int {
	minutes := int((timeOfDay + time.Minute - 1) / time.Minute)
	hour, minute := minutes/60, minutes%60
	n := s.hours.below(hour) * s.minutes.below(60)
	if s.hours.has(hour) {
		n += s.minutes.below(minute)
	}
	return n
}

// below returns how many of the set's values are less than n.
func (s set) below(n int) int { return bits.OnesCount64(uint64(s & (1<<n - 1))) }
