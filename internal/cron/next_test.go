package cron

import (
	"slices"
	"testing"
	"time"
)

func TestClockChanges(t *testing.T) {
	for _, c := range []struct{ name, text, zone, after, want string }{
		{"skipped", "30 2 * * *", "America/New_York", "2026-03-07T00:00:00Z", "07T02:30-05 08T03:00-04 09T02:30-04"},
		{"before the gap", "30 1 * * *", "America/New_York", "2026-03-07T00:00:00Z", "07T01:30-05 08T01:30-05 09T01:30-04"},
		{"repeated", "30 1 * * *", "America/New_York", "2026-10-31T00:00:00Z", "31T01:30-04 01T01:30-04 02T01:30-05"},
		{"after the repeat", "30 2 * * *", "America/New_York", "2026-10-31T00:00:00Z", "31T02:30-04 01T02:30-05 02T02:30-05"},
		{"asked within the repeat", "30 1 * * *", "America/New_York", "2026-11-01T01:10:00-05:00", "02T01:30-05"},
		{"several skipped", "0,30 2,3 * * *", "America/New_York", "2026-03-08T00:00:00Z", "08T03:00-04 08T03:30-04 09T02:00-04"},
		{"skipped at midnight", "30 0 * * *", "America/Santiago", "2026-09-05T00:00:00Z", "05T00:30-04 06T01:00-03 07T00:30-03"},
		{"back at midnight", "30 0 * * *", "America/Santiago", "2026-04-04T00:00:00Z", "04T00:30-03 05T00:30-04 06T00:30-04"},
		{"hourly, forward", "30 * * * *", "America/New_York", "2026-03-08T06:00:00Z", "08T01:30-05 08T03:30-04"},
		{"a star in the minute, back", "*/20 0-5 * * *", "America/New_York", "2026-11-01T05:30:00Z", "01T01:40-04 01T01:00-05 01T01:20-05 01T01:40-05 01T02:00-05"},
		{"a star in the minute, forward", "*/30 2 * * *", "America/New_York", "2026-03-08T00:00:00Z", "09T02:00-04"},
		{"a star in the hour, forward", "0 */2 * * *", "America/New_York", "2026-03-08T04:00:00Z", "08T00:00-05 08T04:00-04"},
		{"every hour by name, back", "30 0-23 * * *", "America/New_York", "2026-11-01T05:00:00Z", "01T01:30-04 01T01:30-05"},
		{"hourly, back", "30 * * * *", "America/New_York", "2026-11-01T05:00:00Z", "01T01:30-04 01T01:30-05 01T02:30-05"},
	} {
		t.Run(c.name, func(t *testing.T) { checkTicks(t, mustParse(t, c.text, c.zone), at(t, c.after), "02T15:04-07", c.want) })
	}
}

var awkwardZones = []struct {
	name string
	year int
}{
	{"America/New_York", 2028},    // a leap year
	{"America/Santiago", 2026},    // skips midnight, and goes back over it
	{"Africa/Cairo", 2026},        // the same, on a Thursday night
	{"America/Havana", 2026},      // repeats midnight
	{"Australia/Lord_Howe", 2026}, // moves by half an hour
	{"Pacific/Chatham", 2026},     // changes at 02:45, nearly 14 hours ahead
	{"Antarctica/Troll", 2026},    // moves by two hours
	{"Africa/Casablanca", 2024},   // goes back for Ramadan
	{"Europe/Dublin", 2040},       // has a negative saving, and a year past the zone files' tables
	{"America/Nuuk", 2026},        // skips the last hour of a day
	{"America/St_Johns", 2006},    // changed at 00:01
	{"Pacific/Apia", 2011},        // skipped 30 December
	{"Asia/Kathmandu", 1985},      // moved by a quarter of an hour at the year's end
	{"Asia/Pyongyang", 2018},      // skipped the last half hour of a day
}

// reading is what a clock on the wall shows.
type reading struct{ minute, hour, day, month, weekday int }

// Each case says in Go what its text means, so the reference shares nothing with the parser.
var referenceCases = []struct {
	text      string
	keepsPace bool
	matches   func(reading) bool
}{
	{"0 0 * * *", false, func(r reading) bool { return r.hour == 0 && r.minute == 0 }},
	{"30 0 * * *", false, func(r reading) bool { return r.hour == 0 && r.minute == 30 }},
	{"30 1 * * *", false, func(r reading) bool { return r.hour == 1 && r.minute == 30 }},
	{"15 2 * * *", false, func(r reading) bool { return r.hour == 2 && r.minute == 15 }},
	{"45 23 * * *", false, func(r reading) bool { return r.hour == 23 && r.minute == 45 }},
	{"*/10 0-3,23 * * *", true, func(r reading) bool { return (r.hour <= 3 || r.hour == 23) && r.minute%10 == 0 }},
	{"0 */2 * * sun", true, func(r reading) bool { return r.weekday == 0 && r.hour%2 == 0 && r.minute == 0 }},
	{"5 0 1,30 * 5", false, func(r reading) bool {
		return (r.day == 1 || r.day == 30 || r.weekday == 5) && r.hour == 0 && r.minute == 5
	}},
	{"50 2 */2 3-10 0", false, func(r reading) bool {
		return r.day%2 == 1 && r.weekday == 0 && r.month >= 3 && r.month <= 10 && r.hour == 2 && r.minute == 50
	}},
	{"0,20,40 0-3,23 * * *", false, func(r reading) bool { return (r.hour <= 3 || r.hour == 23) && r.minute%20 == 0 }},
	{"@hourly", true, func(r reading) bool { return r.minute == 0 }},
	{"10,40,55 * * * sun", true, func(r reading) bool {
		return r.weekday == 0 && (r.minute == 10 || r.minute == 40 || r.minute == 55)
	}},
}

// watch looks at a zone's clocks every minute, and returns the ticks of each reference case. It
// only ever converts an instant to a reading; Next works the other way round.
func watch(zone *time.Location, from, to time.Time) [][]time.Time {
	shown := func(t time.Time) int64 {
		_, offset := t.In(zone).Zone()
		return (t.Unix() + int64(offset)) / 60
	}
	read := func(minutes int64) reading {
		t := time.Unix(minutes*60, 0).UTC()
		_, month, day := t.Date()
		return reading{t.Minute(), t.Hour(), day, int(month), int(t.Weekday())}
	}
	ticks := make([][]time.Time, len(referenceCases))
	highest := shown(from)
	var reached []reading // for the first time, by showing or by jumping over them
	for t := from.Add(time.Minute); !t.After(to); t = t.Add(time.Minute) {
		now := shown(t)
		for reached = reached[:0]; highest < now; highest++ {
			reached = append(reached, read(highest+1))
		}
		showing := read(now)
		for i, c := range referenceCases {
			if c.keepsPace && c.matches(showing) || !c.keepsPace && slices.ContainsFunc(reached, c.matches) {
				ticks[i] = append(ticks[i], t)
			}
		}
	}
	return ticks
}

func TestAgreesWithWatchingTheClockForAYear(t *testing.T) {
	for _, z := range awkwardZones {
		t.Run(z.name, func(t *testing.T) {
			t.Parallel()
			from := time.Date(z.year, 1, 1, 0, 0, 0, 0, time.UTC)
			to := from.AddDate(1, 0, 2)
			for i, want := range watch(mustParse(t, "@daily", z.name).zone, from, to) {
				text := referenceCases[i].text
				spec, previous := mustParse(t, text, z.name), from
				if len(want) == 0 {
					t.Fatalf("%q: the reference found no tick", text)
				}
				for _, tick := range want {
					// A worker may ask at any moment, not only at a tick.
					for _, after := range []time.Time{previous, previous.Add(tick.Sub(previous) / 2), tick.Add(-time.Nanosecond)} {
						if got := spec.Next(after); !got.Equal(tick) {
							t.Fatalf("%q: after %v got %v, want %v", text, after.In(spec.zone), got, tick.In(spec.zone))
						}
					}
					previous = tick
				}
				if got, last := spec.Count(from, to), spec.Nth(from, len(want)); got != len(want) || !last.Equal(previous) {
					t.Errorf("%q: counted %d ticks up to %v, want %d up to %v", text, got, last, len(want), previous)
				}
				if extra := spec.Next(previous); !extra.After(to) {
					t.Errorf("%q: got a tick at %v, want none", text, extra)
				}
			}
		})
	}
}
