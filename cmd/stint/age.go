package main

import (
	"fmt"
	"time"
)

// ago tells t as seen from now: "12m ago" or "in 3h", and "" for the zero time.
func ago(t, now time.Time) string {
	switch {
	case t.IsZero():
		return ""
	case t.After(now):
		return "in " + age(nearest(t.Sub(now)))
	}
	return age(now.Sub(t)) + " ago"
}

// nearest rounds d to the unit that age tells it in, since a job that was just put off by three
// days is due in a little less.
func nearest(d time.Duration) time.Duration {
	switch {
	case d < time.Minute:
		return d.Round(time.Second)
	case d < time.Hour:
		return d.Round(time.Minute)
	case d < 2*day:
		return d.Round(time.Hour)
	}
	return d.Round(day)
}

// age tells d in one unit, rounded down: "45s", "12m", "3h" or "7d".
func age(d time.Duration) string {
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%ds", max(d, 0)/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%dh", d/time.Hour)
	}
	return fmt.Sprintf("%dd", d/day)
}
