package wording

import (
	"testing"
	"time"
)

func TestATimeToComeIsToldToTheNearestUnit(t *testing.T) {
	t.Parallel()
	const day = 24 * time.Hour
	now := time.Now()
	for d, want := range map[time.Duration]string{
		3*day - time.Second: "in 3d", 2*day - time.Second: "in 2d", 3*day + 11*time.Hour: "in 3d", 2*time.Hour - time.Second: "in 2h",
		time.Hour - time.Second: "in 1h", 5*time.Minute - time.Second: "in 5m", time.Minute - time.Millisecond: "in 1m",
		-3*day + time.Hour: "2d ago", -59 * time.Second: "59s ago", 0: "0s ago",
	} {
		if got := Ago(now.Add(d), now); got != want {
			t.Errorf("%v: got %q, want %q", d, got, want)
		}
	}
}
