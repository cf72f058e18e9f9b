package autoscaler

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/grpc/codes"

	"github.com/scaler/scaler/internal/front/autoscaler/pb"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/fakecloud"
)

func inEachMode(t *testing.T, test func(*testing.T, fakecloud.Mode)) {
	t.Parallel()
	for _, mode := range []fakecloud.Mode{fakecloud.Named, fakecloud.Counting} {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			test(t, mode)
		})
	}
}

func TestTargetHoldsFromTheCallToTheEnd(t *testing.T) {
	inEachMode(t, func(t *testing.T, mode fakecloud.Mode) {
		r := startPool(t, mode, "max: 10")
		r.cloud.SetBootTime(30 * time.Millisecond)
		steady := func(target int32, done func() bool) {
			r.until("the change ends", func() bool { r.expectTarget(target); r.refresh(); return done() })
			// One gateway has seen the end, and the other's records may be recordLag older.
			r.refresh()
			r.expectTarget(target)
		}
		must(t, r.increase(4))
		steady(4, func() bool { return len(r.instances(pb.Status_RUNNING)) == 4 })

		victim := r.cloud.Machines(pool)[1]
		if got := r.groupOf(victim.ProviderID); got.GetId() != pool || got.GetMaxSize() != 10 {
			t.Fatalf("the node is in %v", got)
		}
		for range 2 {
			must(t, r.delete(victim.ProviderID, victim.ProviderID))
			steady(3, func() bool { return len(r.instances(pb.Status_DELETING)) == 0 })
		}
		r.settle(3)
		if history := r.cloud.History(pool); history.Made != 4 || !slices.Equal(history.Deleted, []string{victim.ID}) {
			t.Errorf("the cloud's history is %+v", history)
		}
	})
}

func TestChangesCountWhileNoWorkerRuns(t *testing.T) {
	t.Parallel()
	r := startPool(t, fakecloud.Named, "max: 6")
	victim := r.do(events.Request{Action: events.Add, Count: 2}).Added[0]
	r.Workers[0].Stop()
	r.refresh()

	must(t, r.increase(4))
	r.expectTarget(6)
	expectCode(t, r.increase(1), codes.OutOfRange)
	must(t, r.decrease(-1))
	r.expectTarget(5)
	must(t, r.delete(victim.ProviderID))
	r.addGateway(Options{})
	r.expectTarget(4)
	if going := r.instances(pb.Status_DELETING); len(going) != 1 || r.groupOf(victim.ProviderID).GetId() != "" {
		t.Errorf("the deleted node still counts; going are %v", going)
	}

	r.StartWorker()
	r.settle(4)
	r.expectTarget(4)
	if slices.Contains(r.cloud.Inventory(pool), victim.ID) {
		t.Error("the deleted node is still there")
	}
}

func TestRefusedCallsChangeNothing(t *testing.T) {
	t.Parallel()
	r := startPool(t, fakecloud.Named, "min: 1, max: 5000")
	r.do(events.Request{Action: events.Set, Size: 2})
	nodes := r.cloud.Machines(pool)
	_, unknown := r.ca.NodeGroupIncreaseSize(t.Context(), &pb.Resize{Id: "no.such.>", Delta: 1})
	for want, errs := range map[codes.Code][]error{
		codes.InvalidArgument:    {r.increase(0), r.increase(-1), r.decrease(0), r.decrease(1)},
		codes.OutOfRange:         {r.increase(math.MaxInt32), r.delete(nodes[0].ProviderID, nodes[1].ProviderID)},
		codes.ResourceExhausted:  {r.increase(2001)},
		codes.FailedPrecondition: {r.decrease(-1), r.decrease(math.MinInt32)},
		codes.NotFound:           {unknown, r.delete(nodes[0].ProviderID, "fake://foreign"), r.delete(""), r.delete("scaler://other/ca-1")},
	} {
		for _, err := range errs {
			expectCode(t, err, want)
		}
	}
	r.settle(2)
	r.expectTarget(2)
	r.expectHistory(2, 0)
}

func TestTargetIsTrueAfterCallsThatTimedOut(t *testing.T) {
	t.Parallel()
	r := startPool(t, fakecloud.Named, "max: 100")
	answered := 0
	for wait := 50 * time.Microsecond; answered < 2; wait += wait / 4 {
		ctx, cancel := context.WithTimeout(t.Context(), wait)
		if _, err := r.ca.NodeGroupIncreaseSize(ctx, &pb.Resize{Id: pool, Delta: 1}); err == nil {
			answered++
		}
		cancel()
	}
	r.refresh()
	target, err := r.ca.NodeGroupTargetSize(t.Context(), &pb.GroupQuery{Id: pool})
	must(t, err)
	r.settle(int(target.GetSize()))
	r.expectTarget(target.GetSize())
	r.expectHistory(int(target.GetSize()), 0)
}

func TestDecreaseTakesOnlyWhatHasNoMachine(t *testing.T) {
	inEachMode(t, func(t *testing.T, mode fakecloud.Mode) {
		r := startPool(t, mode, "max: 10, "+patient)
		r.cloud.SetBootTime(fakecloud.Manual)
		r.cloud.SetStock("small", 2)
		must(t, r.increase(5))
		r.untilStatus("two nodes boot", func(s events.Status) bool { return s.Size == 2 && len(s.Open) == 5 })

		expectCode(t, r.decrease(-4), codes.FailedPrecondition)
		r.expectTarget(5)
		must(t, r.decrease(-1))
		r.expectTarget(4)
		must(t, r.decrease(-2))
		r.expectTarget(2)
		expectCode(t, r.decrease(-1), codes.FailedPrecondition)

		r.cloud.Boot(r.cloud.Inventory(pool)...)
		r.settle(2)
		r.expectTarget(2)
		r.expectHistory(2, 0)
	})
}

func TestDecreaseThatArrivesAfterTheNodesDeletesNone(t *testing.T) {
	t.Parallel()
	r := startPool(t, fakecloud.Named, "max: 10")
	hold := r.cloud.Inject(fakecloud.Fault{Ops: []fakecloud.Op{fakecloud.Grow}, Hold: true})
	must(t, r.increase(2))
	r.untilStatus("both are open", func(s events.Status) bool { return len(s.Open) == 2 })

	var requests []events.Request
	s := &provider{mirror: r.mirror()}
	must(t, s.withGroup(t.Context(), exact, pool, func(_ context.Context, p *picture) (err error) {
		requests, err = p.decrease(2, true)
		return err
	}))
	hold.Lift()
	r.settle(2)
	for i, request := range requests {
		request.ID, request.Source = idPrefix+string(rune('a'+i)), DefaultSource
		r.do(request)
	}
	r.settle(2)
	r.expectTarget(2)
	r.expectHistory(2, 0)
}

func TestDecreaseWithNoWorkerSparesMachinesThatCameUnseen(t *testing.T) {
	t.Parallel()
	r := startPool(t, fakecloud.Counting, "max: 10, "+patient)
	r.cloud.SetStock("small", 0)
	must(t, r.increase(2))
	r.untilOwed(2)
	r.Workers[0].Stop()
	r.cloud.SetStock("small", 2)

	must(t, r.decrease(-2))
	r.expectTarget(0)
	r.StartWorker()
	r.settle(2)
	r.expectHistory(2, 0)
}

func TestFailedLaunchesShowUntilTheyAreDeleted(t *testing.T) {
	inEachMode(t, func(t *testing.T, mode fakecloud.Mode) {
		r := startPool(t, mode, "max: 10, "+hasty)
		r.cloud.SetStock("small", 1)
		must(t, r.increase(4))
		r.until("three launches fail", func() bool {
			r.refresh()
			r.expectTarget(4)
			return len(r.instances(pb.Status_RUNNING)) == 1 && len(r.instances(pb.Status_CREATING)) == 3
		})
		r.settle(1)

		r.addGateway(Options{})
		r.expectTarget(4)
		failed := r.instances(pb.Status_CREATING)
		for _, instance := range failed {
			fault := instance.GetStatus().GetError()
			if fault.GetCode() != "out_of_stock" || fault.GetClass() != 1 || fault.GetMessage() == "" || r.groupOf(instance.GetId()).GetId() != pool {
				t.Errorf("a failed launch shows as %v", instance)
			}
		}
		for range 2 {
			must(t, r.delete(failed[0].GetId()))
			r.expectTarget(3)
		}
		must(t, r.decrease(-1))
		r.expectTarget(2)
		must(t, r.delete(failed[1].GetId(), failed[2].GetId()))
		r.settle(1)
		r.addGateway(Options{})
		r.expectTarget(1)
		if left := r.instances(pb.Status_CREATING); len(left) > 0 {
			t.Errorf("still shown: %v", left)
		}
		r.expectHistory(1, 0)
	})
}

func TestErrorClasses(t *testing.T) {
	t.Parallel()
	r := startPool(t, fakecloud.Named, "max: 10, "+hasty)
	for kind, class := range map[providers.Kind]int32{providers.Quota: 1, providers.Auth: 99, providers.Permanent: 99} {
		fault := r.cloud.Inject(fakecloud.Fault{Ops: []fakecloud.Op{fakecloud.Grow}, Err: providers.Errorf(kind, "no")})
		must(t, r.increase(1))
		r.settle(0)
		failed := r.instances(pb.Status_CREATING)
		if len(failed) != 1 || failed[0].GetStatus().GetError().GetClass() != class {
			t.Fatalf("%s shows as %v, want class %d", kind, failed, class)
		}
		must(t, r.delete(failed[0].GetId()))
		fault.Lift()
	}
}

func TestANodeThatHasServedIsNoFailedLaunch(t *testing.T) {
	t.Parallel()
	r := startPool(t, fakecloud.Named, "max: 10, resyncInterval: 1s")
	node := r.do(events.Request{Action: events.Add, Count: 1}).Added[0]
	r.cloud.FailNodes(errors.New("disk fault"), node.ID)
	r.untilStatus("the node fails", func(s events.Status) bool { return s.Ready == 0 })
	if running := r.instances(pb.Status_RUNNING); len(running) != 1 {
		t.Errorf("running are %v", running)
	}
}

func TestDeletingABootingNodeLowersTheTargetByOne(t *testing.T) {
	t.Parallel()
	r := startPool(t, fakecloud.Named, "max: 10")
	r.cloud.SetBootTime(fakecloud.Manual)
	must(t, r.increase(3))
	r.untilStatus("three nodes boot", func(s events.Status) bool { return s.Size == 3 })
	must(t, r.delete(r.instances(pb.Status_CREATING)[0].GetId()))
	r.until("one is gone", func() bool { r.refresh(); r.expectTarget(2); return len(r.cloud.Inventory(pool)) == 2 })
	r.cloud.Boot(r.cloud.Inventory(pool)...)
	r.settle(2)
	r.expectTarget(2)
	r.expectHistory(3, 1)
}

func TestClaimedAndProtectedNodesAreNotTheAutoscalers(t *testing.T) {
	t.Parallel()
	r := startPool(t, fakecloud.Named, "min: 1, max: 10")
	r.do(events.Request{Action: events.Set, Size: 2})
	base := r.cloud.Machines(pool)
	claimed := r.do(events.Request{Action: events.Claim, Name: "job", Count: 3}).Nodes[0]
	r.do(events.Request{Action: events.Protect, Nodes: []string{base[0].ID}})
	r.refresh()

	r.expectTarget(1)
	if running := r.instances(pb.Status_RUNNING); len(running) != 1 || running[0].GetId() != base[1].ProviderID {
		t.Errorf("running are %v", running)
	}
	if got := r.groupOf(base[1].ProviderID); got.GetMinSize() != 0 || got.GetMaxSize() != 6 {
		t.Errorf("the group is %v, want 0 to 6", got)
	}
	for _, id := range []string{claimed.ProviderID, base[0].ProviderID} {
		if got := r.groupOf(id); got.GetId() != "" {
			t.Errorf("%s is in %v", id, got)
		}
		expectCode(t, r.delete(id), codes.FailedPrecondition)
	}
	must(t, r.increase(5))
	r.settle(10)
	r.expectTarget(6)
}

func TestOthersCapacityCountsAndCannotBeWithdrawn(t *testing.T) {
	t.Parallel()
	cloud := fakecloud.New(fakecloud.Named)
	cloud.SetStock("small", 0)
	r := startRig(t, cloud, "  pool: {max: 10, spec: {instanceType: small}, "+patient+"}", Options{})
	_, err := r.Client.Publish(t.Context(), pool, events.Request{Action: events.Add, Count: 2})
	must(t, err)
	r.untilStatus("the add is open", func(s events.Status) bool { return len(s.Open) == 1 })

	r.expectTarget(2)
	coming := r.instances(pb.Status_CREATING)
	if len(coming) != 2 || coming[0].GetStatus().GetError() != nil {
		t.Fatalf("creating are %v", coming)
	}
	expectCode(t, r.decrease(-1), codes.FailedPrecondition)
	expectCode(t, r.delete(coming[0].GetId()), codes.FailedPrecondition)
}

func TestGatewaysFollowAStreamThatWasMadeAgain(t *testing.T) {
	t.Parallel()
	r := startPool(t, fakecloud.Named, "max: 10")
	must(t, r.increase(3))
	r.settle(3)
	r.Workers[0].Stop()

	js, err := jetstream.New(r.Conn)
	must(t, err)
	stream, err := js.Stream(t.Context(), events.DefaultNamespace.RequestsStream())
	must(t, err)
	config := stream.CachedInfo().Config
	must(t, js.DeleteStream(t.Context(), config.Name))
	expectCode(t, r.increase(1), codes.Unavailable)
	_, err = js.CreateStream(t.Context(), config)
	must(t, err)

	must(t, r.increase(1))
	r.refresh()
	r.expectTarget(4)
	r.StartWorker()
	r.settle(4)
	r.expectTarget(4)
}

func TestWithoutNATSNothingIsAnswered(t *testing.T) {
	t.Parallel()
	r := startPool(t, fakecloud.Named, "max: 10")
	r.refresh()
	r.Conn.Close()
	_, refreshErr := r.ca.Refresh(t.Context(), empty)
	_, targetErr := r.ca.NodeGroupTargetSize(t.Context(), &pb.GroupQuery{Id: pool})
	for _, err := range []error{refreshErr, targetErr, r.increase(1)} {
		expectCode(t, err, codes.Unavailable)
	}
}
