// Package cron reads a schedule's timing and works out its ticks.
//
// The parser is its own because Go's cron libraries read some lines otherwise than crontab does
// ("*/60", or "*/2" as the day beside a weekday), and lose ticks where clocks change at midnight.
package cron

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a worker's container may have no zone files
)

const (
	maxLength = 512
	maxEvery  = 366 * 24 * time.Hour
)

// Spec is a parsed timing. It always has a next tick.
type Spec struct {
	every                                  time.Duration // set for @every, in place of the fields
	minutes, hours, days, months, weekdays set
	eitherDay                              bool // a date needs its day or its weekday to match, not both
	keepsPace                              bool // it names no time of day, so it follows the clocks when they change
	zone                                   *time.Location
}

// Zone is where the spec is read.
func (s Spec) Zone() *time.Location { return s.zone }

// set holds the values that a field allows, a bit for each.
type set uint64

func (s set) has(n int) bool { return s&(1<<n) != 0 }

// lastDay, in a set of days, stands for the last of any month.
const lastDay = 0

type field struct {
	name     string
	min, max int
	names    []string // of min, min+1 and so on
}

func (f field) isDay() bool     { return f.max == 31 }
func (f field) isWeekday() bool { return f.max == 7 }

var fields = [5]field{
	{"minute", 0, 59, nil},
	{"hour", 0, 23, nil},
	{"day of month", 1, 31, nil},
	{"month", 1, 12, strings.Fields("january february march april may june july august september october november december")},
	{"day of week", 0, 7, strings.Fields("sunday monday tuesday wednesday thursday friday saturday")},
}

var words = map[string]string{
	"@yearly": "0 0 1 1 *", "@annually": "0 0 1 1 *", "@monthly": "0 0 1 * *", "@weekly": "0 0 * * 0",
	"@daily": "0 0 * * *", "@midnight": "0 0 * * *", "@hourly": "0 * * * *",
}

// Parse reads five cron fields, a word such as "@daily", or "@every" and a duration. zone is an
// IANA name, or empty for UTC.
func Parse(text, zone string) (Spec, error) {
	if len(text) > maxLength {
		return Spec{}, fmt.Errorf("cron is over %d bytes", maxLength)
	}
	spec, err := parse(strings.Fields(strings.ToLower(text)))
	if err != nil {
		return Spec{}, fmt.Errorf("cron %q: %w", text, err)
	}
	spec.zone, err = loadZone(zone)
	return spec, err
}

func loadZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	// "Local" differs from host to host, as do the files with small initials that some keep among
	// their zones, such as "localtime".
	if err != nil || name == "Local" || name != "" && (name[0] < 'A' || name[0] > 'Z') {
		return nil, fmt.Errorf(`unknown time zone %.64q: give an IANA name, such as "Europe/Berlin" or "UTC"`, name)
	}
	return zone, nil
}

func parse(parts []string) (Spec, error) {
	switch {
	case len(parts) == 0:
		return Spec{}, errors.New(`it is empty: give five fields, such as "0 3 * * *", or "@daily", or "@every 30s"`)
	case strings.HasPrefix(parts[0], "tz=") || strings.HasPrefix(parts[0], "cron_tz="):
		return Spec{}, errors.New("a time zone does not go here: give it as the schedule's zone")
	case parts[0] == "@every":
		return parseEvery(strings.Join(parts[1:], " "))
	case len(parts) == 1 && words[parts[0]] != "":
		return parseFields(strings.Fields(words[parts[0]]))
	case parts[0][0] == '@':
		return Spec{}, errors.New(`the words are @yearly, @monthly, @weekly, @daily and @hourly, each on its own, and "@every 30s"`)
	case len(parts) != len(fields):
		return Spec{}, fmt.Errorf(`it needs 5 fields (minute, hour, day of month, month, day of week) and has %d; for seconds, use "@every 30s"`, len(parts))
	}
	return parseFields(parts)
}

func parseEvery(text string) (Spec, error) {
	every, err := time.ParseDuration(text)
	if err != nil || every < time.Second || every > maxEvery || every%time.Second != 0 {
		return Spec{}, errors.New("@every needs a whole number of seconds from 1s to 8784h, such as 30s, 5m or 1h30m")
	}
	return Spec{every: every}, nil
}

func parseFields(parts []string) (Spec, error) {
	var spec Spec
	for i, values := range []*set{&spec.minutes, &spec.hours, &spec.days, &spec.months, &spec.weekdays} {
		for item := range strings.SplitSeq(parts[i], ",") {
			more, err := fields[i].parse(item)
			if err != nil {
				return Spec{}, fmt.Errorf("%s: %w", fields[i].name, err)
			}
			*values |= more
		}
	}
	if spec.weekdays.has(7) {
		spec.weekdays |= 1 << time.Sunday
	}
	// As in crontab, it is the first character that makes a field unrestricted.
	spec.eitherDay = parts[2][0] != '*' && parts[4][0] != '*'
	spec.keepsPace = parts[0][0] == '*' || parts[1][0] == '*' || spec.hours == everyHour
	if !spec.eitherDay && !spec.hasDate() {
		return Spec{}, errors.New("it would never tick: none of those months has such a day")
	}
	return spec, nil
}

// hasDate reports whether one of the months has one of the days. Each date falls on every weekday in time.
func (s Spec) hasDate() bool {
	const leapYear = 2000
	for day := time.Date(leapYear, 1, 1, 0, 0, 0, 0, time.UTC); day.Year() == leapYear; day = day.AddDate(0, 0, 1) {
		if s.months.has(int(day.Month())) && s.matchesDay(day) {
			return true
		}
	}
	return false
}

// parse reads one item of a list: "*", "5" or "1-5", perhaps with a step such as "/2"; or "L".
func (f field) parse(item string) (values set, err error) {
	if f.isDay() && item == "l" {
		return 1 << lastDay, nil
	}
	span, stepText, stepped := strings.Cut(item, "/")
	step := uint64(1)
	if stepped {
		if step, err = strconv.ParseUint(stepText, 10, 16); err != nil || step == 0 {
			return 0, fmt.Errorf("the step %q is not a number from 1 up", stepText)
		}
		// crontab takes "*/90" and runs it hourly, which is never what was meant.
		if int(step) > f.max-f.min+1 {
			return 0, fmt.Errorf(`a step of %d is longer than the field; for an even interval, use "@every" and a duration`, step)
		}
	}
	first, last, err := f.span(span, stepped)
	if err != nil {
		return 0, err
	}
	for n := first; n <= last; n += int(step) {
		values |= 1 << n
	}
	return values, nil
}

func (f field) span(text string, stepped bool) (first, last int, err error) {
	if text == "*" {
		return f.min, f.max, nil
	}
	from, to, isRange := strings.Cut(text, "-")
	if first, err = f.value(from); err != nil {
		return 0, 0, err
	}
	switch {
	case !isRange && stepped && f.isWeekday():
		return first, max(first, int(time.Saturday)), nil // 7 is only another name for the week's first day.
	case !isRange && stepped:
		return first, f.max, nil
	case !isRange:
		return first, first, nil
	}
	if last, err = f.value(to); err != nil {
		return 0, 0, err
	}
	if f.isWeekday() && first > 0 && last == 0 { // "fri-sun"
		last = 7
	}
	if first > last {
		return 0, 0, fmt.Errorf(`the range %q runs backwards: write it as "%d-%d,%d-%d"`, text, first, f.max, f.min, last)
	}
	return first, last, nil
}

func (f field) value(text string) (int, error) {
	if i := slices.IndexFunc(f.names, func(name string) bool { return len(text) >= 3 && strings.HasPrefix(name, text) }); i >= 0 {
		return f.min + i, nil
	}
	if n, err := strconv.ParseUint(text, 10, 8); err == nil && int(n) >= f.min && int(n) <= f.max {
		return int(n), nil
	}
	if f.isDay() && strings.Contains(text, "l") {
		return 0, fmt.Errorf("%q is not a number from 1 to 31; L, the month's last day, takes no range, step or offset", text)
	}
	if f.names != nil {
		return 0, fmt.Errorf("%q is not a number from %d to %d, or a name such as %.3s", text, f.min, f.max, f.names[1])
	}
	return 0, fmt.Errorf("%q is not a number from %d to %d", text, f.min, f.max)
}
