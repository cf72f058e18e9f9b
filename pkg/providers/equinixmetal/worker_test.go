package equinixmetal_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/equinixmetal"
	"github.com/scaler/scaler/pkg/scalertest"
	"github.com/scaler/scaler/test/rigs/sim/metal"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

// startWorker returns a function that has a real worker carry out a request, and checks its reason for failing, if any.
func (r *rig) startWorker(settings string) func(events.Request, events.Reason) events.Result {
	env := scalertest.Start(r.t, scalertest.Options{Drivers: []providers.Driver{equinixmetal.Driver()}, Config: fmt.Sprintf(`
accounts:
  sim: %s
groups:
  pool: {account: sim, max: 20, spec: %s, pollInterval: 20ms, resyncInterval: 50ms, retry: {initial: 10ms, max: 50ms}, %s}
`, simkit.AccountYAML(r, "settleTime: 200ms", "rateLimit: {perSecond: 1000, burst: 100}"), simkit.SpecYAML(r, pool), settings)})
	return func(request events.Request, want events.Reason) events.Result {
		r.t.Helper()
		ctx, cancel := context.WithTimeout(r.t.Context(), time.Minute)
		defer cancel()
		result, err := env.Client.Do(ctx, pool, request)
		if err != nil || result.Reason != want {
			r.t.Fatalf("got %+v, %v; want reason %q", result, err, want)
		}
		r.wantNoSecret(fmt.Sprint(result))
		return result
	}
}

func TestWorkerDeletesTheTwinThatNobodyWasGiven(t *testing.T) {
	eachWay(t, func(t *testing.T, quirks metal.Quirks) {
		r := newRig(t, quirks)
		r.SetBootTime(50 * time.Millisecond)
		late := r.Inject(simkit.Fault{On: simkit.Create, Do: simkit.HoldBefore})
		do := r.startWorker("callTimeout: 1s")
		given := do(events.Request{Action: events.Claim, Name: "job", Count: 1}, "").Added[0].ID

		late.Release()
		await(t, "the twin has come and gone", func() bool {
			history := r.History(pool)
			return len(history.Made) >= 2 && len(history.Deleted) == len(history.Made)-1
		})
		r.wantInventory(1, []string{given})
	})
}

func TestWorkerResendsAThrottledStepWithoutTwins(t *testing.T) {
	t.Parallel()
	r := newRig(t, metal.Quirks{Hint: metal.NoHint})
	r.SetListLag(190 * time.Millisecond)
	r.Inject(simkit.Fault{On: simkit.Create, Do: simkit.Throttle, Skip: 2, Every: 3, Count: 3})
	result := r.startWorker("")(events.Request{Action: events.Add, Count: 10}, "")
	if made := r.History(pool).Made; len(made) != 10 || result.AddedCount != 10 || result.Attempts != 1 {
		t.Errorf("%d devices were made for %+v", len(made), result)
	}
}

func TestWorkerReplacesFailedProvisions(t *testing.T) {
	eachWay(t, func(t *testing.T, quirks metal.Quirks) {
		r := newRig(t, quirks)
		r.SetBootTime(50 * time.Millisecond)
		r.DoomNext(metal.Fails, metal.Vanishes)
		var given []string
		for _, node := range r.startWorker("")(events.Request{Action: events.Add, Count: 3}, "").Added {
			given = append(given, node.ID)
		}
		r.wantInventory(3, given)
	})
}

func TestWorkerRemovesByEitherSchemeAndKeepsLockedDevices(t *testing.T) {
	t.Parallel()
	r := newRig(t, metal.Quirks{})
	ids := r.AddOutside(pool, 4)
	r.Protect(pool, ids[3], true)
	do := r.startWorker("")
	do(events.Request{Action: events.Remove, Nodes: []string{"equinixmetal://" + ids[0], "packet://" + ids[1]}}, "")
	do(events.Request{Action: events.Remove, Nodes: ids[3:]}, events.Blocked)
	do(events.Request{Action: events.Set, Size: 1}, "")
	if left := r.Inventory(pool); !slices.Equal(left, ids[3:]) {
		t.Errorf("%v are left, want the locked %v", left, ids[3:])
	}
}
