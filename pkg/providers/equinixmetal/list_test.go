package equinixmetal_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/sim/metal"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

func TestAdoptsAnExistingPool(t *testing.T) {
	t.Parallel()
	r := newRig(t, metal.Quirks{})
	r.AddOutside("pool2", 3)
	r.AddDevice(metal.Device{Tags: []string{"k8s-cluster-other", "k8s-nodepool-pool"}})
	r.wantInventory(230, r.AddOutside(pool, 230))
	r.wantInventory(230, idsOf(r.observe()))
}

func TestNodesDescribeDevices(t *testing.T) {
	t.Parallel()
	r := newRig(t, metal.Quirks{})
	states := map[string]providers.State{
		"queued": providers.Pending, "provisioning": providers.Pending, "reinstalling": providers.Pending, "powering_on": providers.Pending,
		"active": providers.Ready, "inactive": providers.Stopped, "powering_off": providers.Stopped,
		"failed": providers.Failed, "deprovisioning": providers.Removing,
	}
	for state := range states {
		r.AddDevice(metal.Device{Tags: metal.Tags(pool), Hostname: state, State: state, Metro: "da", Locked: state == "active"})
	}
	r.AddDevice(metal.Device{Tags: metal.Tags(pool), State: "deleted"})
	for _, scheme := range []string{"equinixmetal", "packet"} {
		nodes := r.observe()
		if len(nodes) != len(states) {
			t.Fatalf("got %d nodes, want %d", len(nodes), len(states))
		}
		for _, n := range nodes {
			if n.State != states[n.Name] || n.Protected != (n.Name == "active") || n.ProviderID != scheme+"://"+n.ID ||
				n.Zone != "da" || n.InstanceType != "c3.small.x86" || n.CreatedAt.IsZero() || (len(n.Addresses) == 3) == (n.Name == "queued") {
				t.Errorf("wrong description: %+v", n)
			}
		}
		r.account.Values["providerIDScheme"] = []byte(`"packet"`)
		r.reopen()
	}
}

// One device leaves and another comes before the nth page is read, so that the total stays the same.
func TestShiftingPagesHideNoDevice(t *testing.T) {
	t.Parallel()
	for _, order := range []metal.Order{metal.OldestFirst, metal.NewestFirst, metal.ByID} {
		for before := int64(2); before <= 6; before++ {
			for _, leaver := range []int{0, 4, 8} {
				r := newRig(t, metal.Quirks{Order: order})
				r.SetPageSize(3)
				stay := r.AddOutside(pool, 9)
				gone := stay[leaver]
				var reads atomic.Int64
				r.SetHook(func(_ simkit.Call, moment simkit.Moment) {
					if moment == simkit.BeforeEffect && reads.Add(1) == before {
						r.DeleteOutside(pool, gone)
						r.AddOutside(pool, 1)
					}
				})
				seen := idsOf(r.observe())
				for _, id := range stay {
					if id != gone && !slices.Contains(seen, id) || len(slices.Compact(slices.Clone(seen))) != len(seen) {
						t.Fatalf("order %d, device %d leaves before read %d: %v repeats a device or lacks %s", order, leaver, before, seen, id)
					}
				}
				r.Close()
			}
		}
	}
}

func TestListThatNeverHoldsStillIsRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t, metal.Quirks{})
	r.SetPageSize(10)
	r.AddOutside(pool, 30)
	r.SetHook(func(call simkit.Call, moment simkit.Moment) {
		if call.Kind == simkit.FirstPage && moment == simkit.AfterEffect {
			r.DeleteOutside(pool, r.Inventory(pool)[0])
		}
	})
	_, err := r.provider.Observe(t.Context(), r.group, nil)
	r.wantKind(err, providers.Busy)
}

func TestLongListGetsThroughAFlakyAPI(t *testing.T) {
	t.Parallel()
	r := newRig(t, metal.Quirks{})
	r.SetPageSize(3)
	r.AddOutside(pool, 30)
	r.Inject(simkit.Fault{On: simkit.List, Do: simkit.Fail, Skip: 1, Every: 5, Count: simkit.Always})
	r.wantInventory(30, idsOf(r.observe()))
}

func TestGroupsShareAList(t *testing.T) {
	t.Parallel()
	const groups = 20
	r := newRig(t, metal.Quirks{})
	// Each request waits until every group has set out, as under a tight budget.
	var setOut, done sync.WaitGroup
	setOut.Add(groups)
	r.account.Gate = func(context.Context) error { setOut.Wait(); return nil }
	r.reopen()
	for i := range groups {
		group := providers.Group{Name: fmt.Sprint("pool", i)}
		own := r.AddOutside(group.Name, 2)
		done.Go(func() {
			seen, err := r.provider.Observe(&watchedContext{Context: t.Context(), waiting: sync.OnceFunc(setOut.Done)}, group, nil)
			if err != nil || !slices.Equal(idsOf(seen.Nodes), sorted(own)) {
				t.Errorf("%s has %v, %v; want %v", group.Name, idsOf(seen.Nodes), err, own)
			}
		})
	}
	done.Wait()
	if lists := r.count(simkit.List); lists != 1 {
		t.Errorf("%d groups cost %d lists", groups, lists)
	}
}

func TestAGroupThatIsListedAloneIsSparedALongCluster(t *testing.T) {
	t.Parallel()
	r := newRig(t, metal.Quirks{})
	r.AddOutside("large", 250)
	own := sorted(r.AddOutside(pool, 2))
	r.observe()
	before := r.count(simkit.List)
	if got, lists := idsOf(r.observe()), r.count(simkit.List)-before; !slices.Equal(got, own) || lists != 1 {
		t.Errorf("%d requests found %v, want 1 and %v", lists, got, own)
	}
}

// watchedContext tells when its user begins to wait.
type watchedContext struct {
	context.Context
	waiting func()
}

func (c *watchedContext) Done() <-chan struct{} {
	c.waiting()
	return c.Context.Done()
}

func TestOnlyAPageIsAList(t *testing.T) {
	t.Parallel()
	r := newRig(t, metal.Quirks{})
	for _, body := range []string{"", "null", "{}", `{"devices":[]}`, `{"meta":{}}`, `{"devices":[{}],"meta":{}}`, "<html>"} {
		r.answerWith(200, body)
		_, err := r.provider.Observe(t.Context(), r.group, nil)
		r.wantKind(err, providers.Transient)
	}
	r.answerWith(200, `{"devices":[],"meta":{"total":3,"last_page":1}}`)
	_, err := r.provider.Observe(t.Context(), r.group, nil)
	r.wantKind(err, providers.Busy)
}

func TestUnknownProject(t *testing.T) {
	t.Parallel()
	r := newRig(t, metal.Quirks{})
	r.account.Values, _ = r.Missing()
	r.reopen()
	_, err := r.provider.Observe(t.Context(), r.group, nil)
	if r.wantKind(err, providers.Permanent); !strings.Contains(err.Error(), "check projectID") {
		t.Errorf("%q does not name the cause", err)
	}
}
