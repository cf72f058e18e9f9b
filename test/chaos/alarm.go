package main

import (
	"context"
	"errors"
	"time"
)

// grace is how long a round goes on once it is sure to fail. A broken product could else use up patience in each wait.
const grace = 20 * time.Second

var errCutShort = errors.New("the round was cut short, so what was still under way counts as harm too")

// alarm takes the first harm that is certain. It is only for what fails the round anyway.
type alarm chan string

func newAlarm() alarm { return make(alarm, 1) }

// raise never waits, and does nothing on a nil alarm.
func (a alarm) raise(why string) {
	select {
	case a <- why:
	default:
	}
}

// pass raises the alarm for an error, and returns that.
func (a alarm) pass(err error) error {
	if err != nil {
		a.raise(err.Error())
	}
	return err
}

// heed returns a context that ends with the alarm, and one that ends grace later.
func (r *round) heed(ctx context.Context) (unharmed, playing context.Context) {
	unharmed, harmed := context.WithCancel(ctx)
	playing, cut := context.WithCancelCause(ctx)
	go func() {
		defer cut(nil)
		defer harmed()
		select {
		case why := <-r.alarm:
			r.say("no more faults, after harm: " + why)
			harmed()
			pause(ctx, grace)
			cut(errCutShort)
		case <-ctx.Done():
		}
	}()
	return unharmed, playing
}
