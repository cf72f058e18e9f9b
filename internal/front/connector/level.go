package connector

import (
	"fmt"
	"time"

	"github.com/scaler/scaler/pkg/events"
)

const (
	// claimTTL is how long the claim outlasts the last gateway. Even then no machine goes without its drain.
	claimTTL = time.Hour
	// A request that has changed nothing is repeated after firstRetry, and then after twice as long each time.
	firstRetry, lastRetry = 2 * time.Second, 2 * time.Minute
	// unknown is a demand that could not be read.
	unknown = -1
)

// level decides the claim's size from each reading of the demand. It does no I/O.
type level struct {
	shrinkDelay time.Duration

	// lowFor is how long readings have been under the claim, not counting gaps between them. peak is their highest.
	lowFor   time.Duration
	peak     int
	lastRead time.Time

	// asked is the picture that the last request was to change, and retryAt when that request may be repeated.
	asked   string
	delay   time.Duration
	retryAt time.Time
}

// next returns the size to ask for now, if any.
func (l *level) next(now time.Time, demand int, claim events.ClaimStatus) (size int, due bool) {
	size = l.size(now, demand, claim.Count)
	expiring := claim.Count > 0 && claim.ExpiresAt.Sub(now) < claimTTL/2
	if size == claim.Count && !expiring {
		// While machines are still to come, the request may yet fail and leave the same picture.
		if len(claim.Nodes) >= size {
			l.startAfresh()
		}
		return size, false
	}
	// The same picture means that the request is unread, or has failed, or has met a quota.
	if picture := fmt.Sprint(size, claim.Count, claim.Nodes); picture != l.asked {
		l.asked, l.delay = picture, firstRetry
	} else if now.Before(l.retryAt) {
		return size, false
	}
	l.retryAt, l.delay = now.Add(l.delay), min(2*l.delay, lastRetry)
	return size, true
}

// startAfresh is for when the last request is known to have had its effect.
func (l *level) startAfresh() { l.asked = "" }

// size grows at once and shrinks late. A runner that has finished shrinks the claim itself, and one that was taken away
// beside it would be missed by the next job.
func (l *level) size(now time.Time, demand, count int) int {
	previous := l.lastRead
	l.lastRead = now
	switch {
	case demand == unknown:
		l.lastRead = time.Time{}
		return count
	case demand >= count:
		l.lowFor, l.peak, l.lastRead = 0, 0, time.Time{}
		return demand
	}
	if l.peak = max(l.peak, demand); !previous.IsZero() {
		l.lowFor += now.Sub(previous)
	}
	if l.lowFor < l.shrinkDelay {
		return count
	}
	size := min(l.peak, count)
	l.lowFor, l.peak = 0, demand
	return size
}
