// Package wording has the phrases that the command, the dashboard and the doctor share.
package wording

import (
	"fmt"
	"math"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// Plural returns "1 job" or "2000 jobs", with no separator in the number, since scripts read it.
func Plural[N int | int64](n N, noun string) string {
	return fmt.Sprint(n, " ", english.PluralWord(int(n), noun, ""))
}

var units = []humanize.RelTimeMagnitude{
	{D: time.Minute, Format: "%ds", DivBy: time.Second},
	{D: time.Hour, Format: "%dm", DivBy: time.Minute},
	{D: 2 * humanize.Day, Format: "%dh", DivBy: time.Hour},
	{D: math.MaxInt64, Format: "%dd", DivBy: humanize.Day},
}

// Age returns d in one unit, rounded down: "45s", "12m", "3h" or "7d".
func Age(d time.Duration) string {
	return humanize.CustomRelTime(time.Time{}, time.Time{}.Add(max(d, 0)), "", "", units)
}

// Ago returns t as seen from now: "12m ago" or "in 3h", and "" for the zero time. A time to come is rounded
// to the nearest unit, since a job that was just delayed by three days is due in a little less.
func Ago(t, now time.Time) string {
	if t.IsZero() {
		return ""
	}
	for _, unit := range units {
		if wait := t.Sub(now); 0 < wait && wait <= unit.D {
			return "in " + Age(wait.Round(unit.DivBy))
		}
	}
	return Age(now.Sub(t)) + " ago"
}

// Capitalize puts the first letter in upper case.
func Capitalize(text string) string {
	if text == "" {
		return ""
	}
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + text[size:]
}
