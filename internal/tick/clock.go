package tick

import "time"

// A jump of the database's clock is doubted for as long as the clock had been steady, within these bounds.
const (
	minDoubt = 5 * time.Second
	maxDoubt = 30 * time.Second
)

// A Clock compares the database's clock with this process's monotonic one. A job cannot be taken back,
// so a jump of over a minute is believed only once it has lasted. The zero Clock believes its first reading.
type Clock struct {
	reading time.Time // the last that was believed

	// These are by the process's clock.
	readAt, steadySince, doubtedSince time.Time
}

// doubt returns the size of a jump that is not believed yet, or zero.
func (c *Clock) doubt(reading, at time.Time) time.Duration {
	jump := reading.Sub(c.reading) - at.Sub(c.readAt)
	switch {
	case c.reading.IsZero():
		c.steadySince = at
	case jump.Abs() > maxGrace:
		if c.doubtedSince.IsZero() {
			c.doubtedSince = at
		}
		if at.Sub(c.doubtedSince) < min(max(c.doubtedSince.Sub(c.steadySince), minDoubt), maxDoubt) {
			return jump
		}
		c.steadySince = at
	}
	c.reading, c.readAt, c.doubtedSince = reading, at, time.Time{}
	return 0
}
