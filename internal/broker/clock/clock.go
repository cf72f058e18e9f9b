// Package clock tells NATS's time, so that workers whose own clocks differ still agree on deadlines.
package clock

import (
	"sync"
	"time"
)

// window is how long a timestamp counts, so that one from a server whose clock ran ahead is forgotten in the end.
const window = time.Minute

// Clock is the latest timestamp seen from NATS, plus the monotonic time since.
type Clock struct {
	mu                sync.Mutex
	current, previous reading
	rotated           time.Time
}

type reading struct {
	stamp time.Time
	local time.Time
}

func (r reading) at(local time.Time) time.Time {
	if r.stamp.IsZero() {
		return time.Time{}
	}
	return r.stamp.Add(local.Sub(r.local))
}

// Observe takes in a message's timestamp. An old one changes nothing.
func (c *Clock) Observe(stamp time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if local := time.Now(); stamp.After(c.current.at(local)) {
		c.current = reading{stamp.UTC(), local}
	}
}

// Sync is Observe for a message that was only just stored, and so can stand in for older readings.
func (c *Clock) Sync(stamp time.Time) {
	c.mu.Lock()
	if local := time.Now(); local.Sub(c.rotated) > window {
		c.previous, c.current, c.rotated = c.current, reading{stamp.UTC(), local}, local
	}
	c.mu.Unlock()
	c.Observe(stamp)
}

// Now is the time on NATS's clock. It is zero until a timestamp has been seen.
func (c *Clock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	local := time.Now()
	now := c.current.at(local)
	if earlier := c.previous.at(local); earlier.After(now) {
		return earlier
	}
	return now
}
