// Package duration reads durations as people write them, on the command line and in files.
package duration

import (
	"errors"
	"math"
	"strings"
	"time"
)

var errDuration = errors.New("want a duration such as 90s, 15m, 2h30m or 7d, that is not negative and under 292 years")

// Parse is time.ParseDuration with no sign, and with days of 24 hours in front.
func Parse(text string) (time.Duration, error) {
	if strings.ContainsAny(text, "+-") {
		return 0, errDuration
	}
	var days time.Duration
	if count, rest, ok := strings.Cut(text, "d"); ok {
		hours, err := time.ParseDuration(count + "h")
		if err != nil || strings.Trim(count, "0123456789.") != "" || hours > math.MaxInt64/24 {
			return 0, errDuration
		}
		if days, text = 24*hours, rest; text == "" {
			return days, nil
		}
	}
	d, err := time.ParseDuration(text)
	if err != nil || d > math.MaxInt64-days {
		return 0, errDuration
	}
	return days + d, nil
}
