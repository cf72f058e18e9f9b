package ec2_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/proctest"
	sim "github.com/scaler/scaler/test/rigs/sim/ec2"
)

// drain has so many workers watch until the queue is empty, and returns what they were told.
func (r *rig) drain(workers int) (told []providers.Interruption) {
	ctx, cancel := context.WithCancel(r.t.Context())
	defer cancel()
	var mu sync.Mutex
	var watching sync.WaitGroup
	for range workers {
		r.reopen(`{}`)
		watcher := r.provider.(providers.Watcher)
		watching.Go(func() {
			err := watcher.Watch(ctx, func(_ context.Context, warning providers.Interruption) error {
				mu.Lock()
				defer mu.Unlock()
				told = append(told, warning)
				return nil
			})
			if ctx.Err() == nil {
				r.t.Errorf("Watch ended: %v", err)
			}
		})
	}
	r.until("an empty queue", func() bool { return r.Queue.Len() == 0 })
	cancel()
	watching.Wait()
	return told
}

func TestOnlyWarningsOfOurInstancesAreToldAndAllIsDeleted(t *testing.T) {
	r := newRig(t)
	r.account.SettleTime = 0
	ours := r.AddOutside("web", 2)
	for _, junk := range []string{
		"not JSON", `[]`, `{"detail": 7}`, sim.Event(sim.RebalanceRecommendation, ours[0]), sim.Event(sim.InterruptionWarning, "*"),
		sim.Event(sim.InterruptionWarning, "i-0123456789abcdef0"), sim.Event(sim.InterruptionWarning, r.AddInstance(sim.Instance{})),
		sim.Event(sim.InterruptionWarning, r.AddInstance(sim.Instance{Tags: map[string]string{sim.GroupTag: "web", "scaler:cluster": "other"}})),
	} {
		r.Queue.Send(junk)
	}
	r.Warn(ours[1])
	equal(t, "told", r.drain(1), []providers.Interruption{{Group: "web", ID: ours[1]}})
	equal(t, "calls on the account's budget", r.admitted.Load(), 1)
}

func TestWorkersShareTheQueue(t *testing.T) {
	r := newRig(t)
	for _, id := range r.AddOutside("web", 35) {
		r.Warn(id)
	}
	told := map[string]bool{}
	for _, warning := range r.drain(3) {
		told[warning.ID] = true
	}
	equal(t, "instances warned of", len(told), 35)
}

func TestAWarningStaysUntilItHasBeenTold(t *testing.T) {
	r := newRig(t)
	r.Queue.SetVisibilityTimeout(50 * time.Millisecond)
	id, away := r.AddOutside("web", 1)[0], errors.New("NATS is away")
	r.Warn(id)
	err := r.provider.(providers.Watcher).Watch(t.Context(), func(context.Context, providers.Interruption) error { return away })
	equal(t, "the error", errors.Is(err, away), true)
	equal(t, "messages", r.Queue.Len(), 1)
	equal(t, "told", r.drain(1)[0].ID, id)
}

func TestAWarningOutlastsListsThatLag(t *testing.T) {
	r := newRig(t)
	r.account.SettleTime = time.Hour
	r.Queue.SetVisibilityTimeout(50 * time.Millisecond)
	r.SetListLag(settleTime)
	id := r.grow(1)[0].ID
	r.Warn(id)
	equal(t, "told", r.drain(1)[0].ID, id)
}

func TestWatchEndsAtOnceWithoutAQueueAndFailsWithAWrongOne(t *testing.T) {
	r := newRig(t)
	r.reopen(`{"interruptionQueue": ""}`)
	proctest.Must(t, r.provider.(providers.Watcher).Watch(t.Context(), nil))
	r.reopen(`{"interruptionQueue": "` + r.Queue.URL() + `/111122223333/other"}`)
	mentions(t, r.provider.(providers.Watcher).Watch(t.Context(), nil), "QueueDoesNotExist")
}
