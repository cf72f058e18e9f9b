package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/scaler/scaler/pkg/events"
)

// askTogether has 20 groups look up a key each while all places are taken, and returns their errors.
func askTogether(t *testing.T, read func([]events.Key) error) (failures []error) {
	synctest.Test(t, func(t *testing.T) {
		answer := func(_ context.Context, keys []events.Key) (map[events.Key]string, error) {
			ended := map[events.Key]string{}
			for _, key := range keys {
				ended[key] = key.Group
			}
			return ended, read(keys)
		}
		l := newLookups(t.Context(), answer, answer)
		for range ownReads {
			l.own <- struct{}{}
		}
		for range sharedReads {
			l.shared <- struct{}{}
		}
		failures = make([]error, 20)
		var asking sync.WaitGroup
		for i := range failures {
			asking.Go(func() {
				key := events.NewKey(fmt.Sprint("g", i), "ci", "r")
				ended, err := l.Lookup(t.Context(), []events.Key{key})
				if failures[i] = err; err == nil && ended[key] != key.Group {
					t.Errorf("%s got %v", key, ended)
				}
			})
		}
		synctest.Wait()
		<-l.shared
		asking.Wait()
	})
	return failures
}

func TestGroupsThatAskTogetherShareOneRead(t *testing.T) {
	var reads atomic.Int32
	if err := errors.Join(askTogether(t, func([]events.Key) error { reads.Add(1); return nil })...); err != nil || reads.Load() != 1 {
		t.Errorf("%d reads: %v", reads.Load(), err)
	}
}

func TestAResultThatCannotBeReadFailsOnlyItsOwnGroup(t *testing.T) {
	failures := askTogether(t, func(keys []events.Key) error {
		if slices.Contains(keys, events.NewKey("g7", "ci", "r")) {
			return errors.New("unreadable")
		}
		return nil
	})
	for i, err := range failures {
		if (err != nil) != (i == 7) {
			t.Errorf("g%d: %v", i, err)
		}
	}
}
