package settings

import (
	"time"

	"github.com/robfig/cron/v3"
)

// Schedule holds Count nodes, or keeps Spares, for Duration from each time that Cron names, as read on a clock in Timezone.
type Schedule struct {
	Name     string        `json:"name"`
	Cron     string        `json:"cron"`
	Timezone string        `json:"timezone"`
	Duration time.Duration `json:"duration"`
	Count    int           `json:"count"`
	Spares   int           `json:"spares,omitempty"`
}

// maxOverlaps bounds the search for the last of several windows that overlap. The search goes on when that one ends.
const maxOverlaps = 1000

// Window returns when the window that is open at a time ends, and when the next one starts. Either may be zero.
func (s Schedule) Window(at time.Time) (end, next time.Time) {
	times, err := cron.ParseStandard("TZ=UTC " + s.Cron)
	zone, zoneErr := time.LoadLocation(s.Timezone)
	if err != nil || zoneErr != nil {
		// The configuration was checked, so this is a record from a release that knows more zones.
		return time.Time{}, time.Time{}
	}
	next = nextStart(times, zone, at.Add(-s.Duration))
	for i := 0; i < maxOverlaps && !next.IsZero() && !next.After(at); i++ {
		end, next = next.Add(s.Duration), nextStart(times, zone, next)
	}
	return end, nextStart(times, zone, at)
}

// nextStart is the first start after a time. Cron is run on the wall clock's readings, because the library, given
// a zone, skips a time that daylight saving leaves out and repeats one that it doubles.
func nextStart(times cron.Schedule, zone *time.Location, after time.Time) time.Time {
	for wall := times.Next(wallClock(after.In(zone))); !wall.IsZero(); wall = times.Next(wall) {
		if start := instant(wall, zone); start.After(after) {
			return start
		}
	}
	return time.Time{}
}

// wallClock is what a clock in the time's zone reads, written as a time in UTC.
func wallClock(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// instant is the first moment at which a clock in the zone reads a time, or has jumped past it.
func instant(wall time.Time, zone *time.Location) time.Time {
	t := time.Date(wall.Year(), wall.Month(), wall.Day(), wall.Hour(), wall.Minute(), wall.Second(), 0, zone)
	changed, changes := t.ZoneBounds()
	switch reads := wallClock(t); {
	case reads.After(wall):
		return changed.UTC()
	case reads.Before(wall):
		return changes.UTC()
	}
	_, offsetBefore := changed.Add(-time.Second).Zone()
	if earlier := wall.Add(-time.Duration(offsetBefore) * time.Second); !changed.IsZero() && earlier.Before(changed) {
		return earlier
	}
	return t.UTC()
}
