package cron

import "time"

const (
	day           = 24 * time.Hour
	everyHour set = 1<<24 - 1
)

// Next returns the first tick later than after, in the spec's zone.
//
// A time of day that a clock change skips ticks at the moment of the change, and one that it
// repeats ticks the first time. A spec whose minute or hour starts with "*", or that has every
// hour, names no time of day, so as in cron it keeps its pace through both. @every counts from
// the Unix epoch, so all workers agree.
func (s Spec) Next(after time.Time) time.Time {
	if s.every > 0 {
		seconds := int64(s.every / time.Second)
		return time.Unix((after.Unix()/seconds+1)*seconds, 0).In(s.zone)
	}

	// A wall time is what the zone's clocks read, held as a time in UTC. If they are about to go
	// back, a reading lower than the present one is still to come.
	wall := after.UTC().Add(min(s.offset(after), s.offset(after.Add(day))))
	var repeat time.Time
	for {
		wall = s.nextWall(wall)
		first, last, skipped := s.instants(wall)
		if s.keepsPace {
			if skipped {
				continue
			}
			if repeat.IsZero() && last.After(after) {
				repeat = last
			}
		}
		if !first.After(after) {
			continue
		}
		if !repeat.IsZero() && repeat.Before(first) {
			return repeat.In(s.zone)
		}
		return first.In(s.zone)
	}
}

// nextWall returns the first wall time later than wall that the fields match.
func (s Spec) nextWall(wall time.Time) time.Time {
	wall = wall.Truncate(time.Minute).Add(time.Minute)
	for {
		switch {
		case !s.matchesDate(wall):
			wall = wall.Truncate(day).Add(day)
		case !s.hours.has(wall.Hour()):
			wall = wall.Truncate(time.Hour).Add(time.Hour)
		case !s.minutes.has(wall.Minute()):
			wall = wall.Add(time.Minute)
		default:
			return wall
		}
	}
}

func (s Spec) matchesDate(wall time.Time) bool {
	byDay, byWeekday := s.matchesDay(wall), s.weekdays.has(int(wall.Weekday()))
	return s.months.has(int(wall.Month())) && (byDay && byWeekday || s.eitherDay && (byDay || byWeekday))
}

func (s Spec) matchesDay(wall time.Time) bool {
	return s.days.has(wall.Day()) || s.days.has(lastDay) && wall.Add(day).Day() == 1
}

// instants returns when the clocks first and last read wall. If they skip it, both are the
// moment at which they do.
func (s Spec) instants(wall time.Time) (first, last time.Time, skipped bool) {
	before, after := s.offset(wall.Add(-day)), s.offset(wall.Add(day))
	first, last = wall.Add(-before), wall.Add(-after)
	switch byOld, byNew := s.offset(first) == before, s.offset(last) == after; {
	case byOld && byNew:
		return first, last, false
	case byOld:
		return first, first, false
	case byNew:
		return last, last, false
	}
	change, _ := first.In(s.zone).ZoneBounds()
	return change, change, true
}

func (s Spec) offset(t time.Time) time.Duration {
	_, seconds := t.In(s.zone).Zone()
	return time.Duration(seconds) * time.Second
}
