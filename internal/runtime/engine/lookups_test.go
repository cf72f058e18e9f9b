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

func TestOnlyASmallLookupThatFindsNoPlaceIsShared(t *testing.T) {
	by := func(reader string) lookUp {
		return func(_ context.Context, keys []events.Key) (map[events.Key]string, error) {
			return map[events.Key]string{keys[0]: reader}, nil
		}
	}
	l, key := newLookups(t.Context(), by("own"), by("shared")), events.NewKey("g", "ci", "r")
	expect := func(keys int, reader string) {
		t.Helper()
		if ended, err := l.Lookup(t.Context(), slices.Repeat([]events.Key{key}, keys)); err != nil || ended[key] != reader {
			t.Fatalf("a lookup of %d got %v, %v; want the %s reader", keys, ended, err, reader)
		}
	}
	for range 2 * ownReads {
		expect(1, "own")
	}
	for range ownReads {
		l.own <- struct{}{}
	}
	expect(smallLookup, "shared")
	expect(smallLookup+1, "own")
}
