package claim

import (
	"testing"
	"time"
)

func TestAnAnnouncedJobThatIsNotFoundBringsOnASweep(t *testing.T) {
	now := time.Now()
	for _, c := range []struct {
		cost            time.Duration
		announced, want bool
	}{
		{10 * time.Millisecond, true, true},
		{10 * time.Millisecond, false, false},
		{40 * time.Millisecond, true, false},
	} {
		l := poller{sweptAt: now.Add(-100 * time.Millisecond), sweepCost: c.cost}
		if l.missed(now, c.announced); l.sweepDue(now) != c.want {
			t.Errorf("%+v: got %v", c, !c.want)
		}
	}
}
