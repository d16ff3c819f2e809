package main

import (
	"testing"
	"time"

	"github.com/stintq/stint/internal/cli/duration"
)

var goodDurations = map[string]time.Duration{
	"0": 0, "250ms": 250 * time.Millisecond, "90s": 90 * time.Second, "7d": 7 * day, "1.5d": 36 * time.Hour, "1d2h30m": 26*time.Hour + 30*time.Minute,
}

func TestParseDuration(t *testing.T) {
	t.Parallel()
	for text, want := range goodDurations {
		if got, err := duration.Parse(text); got != want || err != nil {
			t.Errorf("%q: got %v and %v, want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "7", "d", "-1s", "1d-1h", "1h2d", "1m1d", "1d1d", "7 days", "106752d", "106751d24h"} {
		if got, err := duration.Parse(text); err == nil {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}

func FuzzParseDuration(f *testing.F) {
	for text := range goodDurations {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, err := duration.Parse(text)
		if again, _ := duration.Parse(formatDuration(d)); err == nil && (d < 0 || again != d) {
			t.Errorf("%q is %v, which prints as %q", text, d, formatDuration(d))
		}
	})
}
