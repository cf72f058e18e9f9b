package budget

import (
	"time"

	"github.com/scaler/scaler/pkg/providers"
)

const (
	// No timer is exact, so a slot is good for at least a grace: a quarter of the interval, within these bounds.
	minGrace, maxGrace = 50 * time.Millisecond, time.Second
	// clockJump is how far in the future a record's date must be to show that NATS's clock was set back.
	clockJump = 2 * time.Second
	// longest bounds what an extreme rate or burst makes of a duration, which would overflow.
	longest = 365 * 24 * time.Hour
)

// ledger is an account's shared record. Each request has a mark on NATS's clock, marks are at least an interval
// apart, and a request goes at most burst-1 intervals before its mark and never after it. So no stretch of time
// holds more than burst requests beyond the rate, whichever workers send them and however late those wake.
// Only where burst-1 intervals are less than the grace may a request be late, by the difference.
type ledger struct {
	At time.Time `json:"at"`
	// Last is the latest mark given out.
	Last     time.Time     `json:"last"`
	Interval time.Duration `json:"interval"`
}

// slot is the time in which one request may go.
type slot struct {
	opens, closes time.Time
}

// take gives out the next slots. Lead is how long it will be before the first can be used.
func (l *ledger) take(now time.Time, limit providers.RateLimit, count int, lead time.Duration) []slot {
	interval := max(seconds(1/limit.PerSecond), 1)
	early := seconds(float64(max(limit.Burst, 1)-1) * interval.Seconds())
	if l.At.Sub(now) > clockJump {
		l.Last = now.Add(l.Last.Sub(l.At))
	}
	if l.Interval > interval && l.Last.After(now) {
		// The rate was raised: what is owed is paid off at the new one.
		l.Last = now.Add(seconds(l.Last.Sub(now).Seconds() * float64(interval) / float64(l.Interval)))
	}
	l.At, l.Interval = now, interval

	grace := min(max(interval/4, minGrace), maxGrace)
	soonest := now.Add(lead + min(grace, early))
	slots := make([]slot, count)
	for i := range slots {
		if l.Last = l.Last.Add(interval); l.Last.Before(soonest) {
			l.Last = soonest
		}
		slots[i] = slot{opens: l.Last.Add(-early), closes: l.Last.Add(max(grace-early, 0))}
	}
	return slots
}

func seconds(s float64) time.Duration {
	return time.Duration(min(s, longest.Seconds()) * float64(time.Second))
}
