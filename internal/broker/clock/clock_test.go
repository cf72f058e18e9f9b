package clock

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestNowIsTheLatestStampPlusTheTimeSince(t *testing.T) {
	for _, skew := range []time.Duration{-time.Hour, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			var c Clock
			stamp := time.Now().Add(skew)
			c.Sync(stamp)
			time.Sleep(5 * time.Second)
			c.Observe(stamp.Add(time.Second))
			if got := c.Now().Sub(stamp); got != 5*time.Second {
				t.Errorf("after an old stamp, now is %s past the first", got)
			}
			c.Observe(stamp.Add(7 * time.Second))
			if got := c.Now().Sub(stamp); got != 7*time.Second {
				t.Errorf("after a new stamp, now is %s past the first", got)
			}
		})
	}
}

func TestAStampFromAClockThatRanAheadIsForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c Clock
		c.Sync(time.Now())
		c.Observe(time.Now().Add(time.Hour))
		for range 2 {
			if !c.Now().After(time.Now()) {
				t.Fatal("the stamp was forgotten too soon")
			}
			time.Sleep(window + time.Second)
			c.Sync(time.Now())
		}
		if ahead := time.Until(c.Now()); ahead != 0 {
			t.Errorf("the clock is still %s ahead", ahead)
		}
	})
}
