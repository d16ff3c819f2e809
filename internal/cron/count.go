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
	for from, end := after.Add(1), until.Add(1); from.Before(end); {
		var some int
		some, from = s.countPart(from, end)
		n += some
	}
	return n
}

// countPart counts the ticks from an instant up to but not including to, which is end unless the
// date or the zone's offset changes first.
func (s Spec) countPart(from, end time.Time) (n int, to time.Time) {
	offset := s.offset(from)
	wall := from.UTC().Add(offset)
	timeOfDay := wall.Sub(wall.Truncate(day))
	length := min(day-timeOfDay, end.Sub(from))
	lastChange, nextChange := from.In(s.zone).ZoneBounds()
	if nextChange.After(from) {
		length = min(length, nextChange.Sub(from))
	}

	// Just after a change, a time of day does not tick whenever the clocks show it.
	if settled := lastChange.Add((offset - s.offset(lastChange.Add(-1))).Abs()); !s.keepsPace && from.Before(settled) {
		to = from.Add(min(length, settled.Sub(from)))
		for tick := s.Next(from.Add(-1)); tick.Before(to); tick = s.Next(tick) {
			n++
		}
		return n, to
	}
	if s.matchesDate(wall) {
		n = s.ticksBefore(timeOfDay+length) - s.ticksBefore(timeOfDay)
	}
	return n, from.Add(length)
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
