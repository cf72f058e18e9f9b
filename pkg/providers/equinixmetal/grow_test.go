package equinixmetal_test

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/sim/metal"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

func TestThrottledHalfwayMakesNoTwinsWhileListsLag(t *testing.T) {
	eachWay(t, func(t *testing.T, quirks metal.Quirks) {
		r := newRig(t, quirks)
		r.SetListLag(time.Hour)
		r.Inject(simkit.Fault{On: simkit.Create, Do: simkit.Throttle, Skip: 3, RetryAfter: 7 * time.Second})
		first, err := r.grow(providers.GrowStep{Key: "step", Count: 20}, providers.Throttled)
		if hint := providers.RetryAfter(err); hint != 7*time.Second {
			t.Errorf("the hint is %s, want 7s", hint)
		}
		r.wantInventory(len(first), first)
		r.wantInventory(20, r.resend("step", 20, ""))

		slots := map[string]bool{}
		for _, d := range r.Devices() {
			slots[strings.Join(d.Tags, " ")] = true
		}
		if len(slots) != 20 || !slots["k8s-cluster-sim k8s-nodepool-pool scaler-step-step scaler-slot-19"] {
			t.Errorf("want a device in each of 20 slots, got %v", slots)
		}
	})
}

func TestNewProviderWaitsForListsBeforeItFinishesAStep(t *testing.T) {
	t.Parallel()
	r := newRig(t, metal.Quirks{Hint: metal.NoHint})
	r.SetListLag(time.Hour)
	r.Inject(simkit.Fault{On: simkit.Create, Do: simkit.Throttle, Skip: 2})
	made := r.send("step", 3, providers.Throttled)
	r.account.SettleTime = time.Hour
	r.reopen()
	r.resend("step", 3, providers.Busy)
	r.wantInventory(2, made)
}

func TestMixedOutcomes(t *testing.T) {
	for name, c := range map[string]struct {
		fault       simkit.Mishap
		stock       int
		want        providers.Kind
		named, made int
	}{
		"lost":                   {simkit.LoseReply, simkit.Unlimited, providers.Unknown, 3, 4},
		"garbled":                {simkit.Garbage, simkit.Unlimited, providers.Unknown, 3, 4},
		"500 after the effect":   {simkit.FailAfter, simkit.Unlimited, providers.Unknown, 3, 4},
		"500 and sold out":       {simkit.Fail, 2, providers.Unknown, 2, 2},
		"throttled and sold out": {simkit.Throttle, 2, providers.OutOfStock, 2, 2},
	} {
		t.Run(name, func(t *testing.T) {
			eachWay(t, func(t *testing.T, quirks metal.Quirks) {
				r := newRig(t, quirks)
				r.SetStock(pool, c.stock)
				// The first three wait for the fourth, which is the one that is struck.
				r.Inject(simkit.Fault{On: simkit.Create, Do: c.fault, Skip: 3})
				r.SetHook(func(call simkit.Call, _ simkit.Moment) {
					for call.Kind == simkit.Create && r.count(simkit.Create) < 4 && t.Context().Err() == nil {
						time.Sleep(time.Millisecond)
					}
				})
				if named, made := r.send("step", 4, c.want), r.Inventory(pool); len(named) != c.named || len(made) != c.made {
					t.Fatalf("the receipt names %d of %d devices, want %d of %d", len(named), len(made), c.named, c.made)
				}
				r.SetStock(pool, simkit.Unlimited)
				r.reopen()
				r.wantInventory(4, r.resend("step", 4, ""))
			})
		})
	}
}

func TestResendMakesNothingWithoutAList(t *testing.T) {
	t.Parallel()
	r := newRig(t, metal.Quirks{})
	r.Inject(simkit.Fault{On: simkit.List, Do: simkit.Fail, Status: http.StatusBadGateway})
	r.resend("step", 2, providers.Unknown)
	r.wantInventory(0, nil)
}

func TestTwinsAreReportedAndCounted(t *testing.T) {
	t.Parallel()
	r := newRig(t, metal.Quirks{})
	for range 2 {
		r.AddDevice(metal.Device{Tags: append(metal.Tags(pool), "scaler-step-step", "scaler-slot-0")})
	}
	r.wantInventory(3, r.resend("step", 3, ""))
	if nodes := r.observe(); len(nodes) != 3 || slices.ContainsFunc(nodes, func(n providers.Node) bool { return n.Step != "step" }) {
		t.Errorf("want three nodes of the step, got %+v", nodes)
	}
}

func TestSoldOutStepStopsEarly(t *testing.T) {
	eachWay(t, func(t *testing.T, quirks metal.Quirks) {
		r := newRig(t, quirks)
		r.SetPlanStock("sv", "c3.small.x86", 5)
		r.wantInventory(5, r.send("step", 500, providers.OutOfStock))
		if creates := r.count(simkit.Create); creates > 5+8 {
			t.Errorf("%d creates were sent", creates)
		}
	})
}

func TestReservations(t *testing.T) {
	for mode, c := range map[string]struct {
		want           providers.Kind
		made, reserved int
	}{"none": {"", 5, 0}, "prefer": {"", 5, 2}, "require": {providers.OutOfStock, 2, 2}} {
		t.Run(mode, func(t *testing.T) {
			eachWay(t, func(t *testing.T, quirks metal.Quirks) {
				r := newRig(t, quirks)
				r.SetReservations(2)
				r.setSpec("reservation", mode)
				r.wantInventory(c.made, r.send("step", 5, c.want))
				if reserved := slices.DeleteFunc(r.Devices(), func(d metal.Device) bool { return !d.Reserved }); len(reserved) != c.reserved {
					t.Errorf("%d devices are reserved, want %d", len(reserved), c.reserved)
				}
			})
		})
	}
}

func TestPreferDoesNotBuyOnDemandAfterALostReply(t *testing.T) {
	t.Parallel()
	r := newRig(t, metal.Quirks{})
	r.SetReservations(1)
	r.setSpec("reservation", "prefer")
	r.Inject(simkit.Fault{On: simkit.Create, Do: simkit.FailAfter, Status: http.StatusServiceUnavailable})
	r.send("step", 1, providers.Unknown)
	r.wantInventory(1, r.resend("step", 1, ""))
}

func TestCreatesRunSideBySide(t *testing.T) {
	t.Parallel()
	r := newRig(t, metal.Quirks{})
	held := r.Inject(simkit.Fault{On: simkit.Create, Do: simkit.HoldBefore, Count: simkit.Always})
	var done atomic.Bool
	go func() {
		_, _ = r.provider.Grow(t.Context(), r.group, providers.GrowStep{Key: "step", Count: 12})
		done.Store(true)
	}()
	await(t, "eight creates are under way", func() bool { return held.Hits() == 8 })
	held.Release()
	await(t, "the step is done", done.Load)
	r.wantInventory(12, idsOf(r.observe()))
}

func TestRefusalsOfACreate(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		arrange func(*rig)
		want    providers.Kind
		says    string
	}{
		"limit":           {func(r *rig) { r.SetDeviceLimit(0) }, providers.Quota, "maximum number"},
		"read-only token": {func(r *rig) { r.SetReadOnly(true) }, providers.Auth, "HTTP 403"},
		"unknown plan":    {func(r *rig) { r.setSpec("plan", "huge") }, providers.Permanent, "huge is not a valid plan"},
		"empty 201":       {func(r *rig) { r.answerWith(201, "") }, providers.Unknown, "HTTP 201"},
		"201 without id":  {func(r *rig) { r.answerWith(201, "{}") }, providers.Unknown, "names no device"},
		"odd errors":      {func(r *rig) { r.answerWith(422, `{"errors":{"a":1}}`) }, providers.Permanent, "HTTP 422"},
		"500 on stock":    {func(r *rig) { r.answerWith(500, `{"error":"no available servers"}`) }, providers.Unknown, "HTTP 500"},
		"cut user data":   {func(r *rig) { r.answerWith(422, `{"error":"bad userdata: sim-private-user-data"}`) }, providers.Permanent, "withheld"},
		"quoted secrets": {func(r *rig) {
			r.answerWith(422, `{"errors":["near # sim-private-user-data", "simbootsecret016 for `+r.Token()+`"]}`)
		}, providers.Permanent, "[redacted]"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, metal.Quirks{})
			c.arrange(r)
			if _, err := r.grow(providers.GrowStep{Key: "step", Count: 1}, c.want); !strings.Contains(err.Error(), c.says) {
				t.Errorf("%q does not say %q", err, c.says)
			}
		})
	}
}
