package dashboard

import (
	"testing"
	"time"
)

func TestATimeToComeIsToldToTheNearestUnit(t *testing.T) {
	t.Parallel()
	for d, want := range map[time.Duration]string{
		72*time.Hour - time.Minute: "in 3d", 48*time.Hour - time.Minute: "in 2d", 5*time.Hour - time.Minute: "in 5h",
		-71 * time.Hour: "2d ago",
	} {
		if got := ago(time.Now().Add(d)); got != want {
			t.Errorf("%v: got %q, want %q", d, got, want)
		}
	}
}
