package scenario

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/fakecloud"
)

// members are those of the pool ci, in its order. Each makes machines of the type that has its name.
var members = []string{"a", "b", "c"}

// poolConfig takes further settings for the first members. The pool back has the same members in reverse.
func poolConfig(settings ...string) string {
	var groups []string
	for i, name := range members {
		groups = append(groups, fmt.Sprintf("%s: {spec: {instanceType: %[1]s}, %s}", name, append(settings, "", "", "")[i]))
	}
	return fmt.Sprintf(configFormat, settleTime, strings.Join(groups, ", ")) + "pools: {ci: {groups: [a, b, c]}, back: {groups: [c, b, a]}}"
}

func newPool(t *testing.T, settings ...string) *world {
	w := newWorld(t, fakecloud.Named).in("ci")
	w.startWith(poolConfig(settings...), longLease)
	return w
}

// awaitSpread waits until the members have so many machines.
func (w *world) awaitSpread(sizes ...int) {
	w.t.Helper()
	for i, name := range members {
		w.in(name).awaitNodes(sizes[i])
	}
}

// expectSpread checks how many machines the members have once they have settled, and how many they have ever had.
func (w *world) expectSpread(made int, sizes ...int) {
	w.t.Helper()
	w.awaitSpread(sizes...)
	for i, name := range members {
		w.in(name).settle()
		equal(w, "machines in "+name, len(w.in(name).nodes()), sizes[i])
		made -= w.cloud.History(name).Made
	}
	equal(w, "machines that were never made", made, 0)
}

// expectListed checks that nodes are all the members' machines, each with its group.
func (w *world) expectListed(what string, nodes []events.Node) {
	w.t.Helper()
	var got, want []string
	for _, node := range nodes {
		got = append(got, node.Group+"/"+node.ID)
	}
	for _, name := range members {
		for _, id := range w.in(name).nodes() {
			want = append(want, name+"/"+id)
		}
	}
	w.expectIDs(what, got, want)
}

func TestAPoolFillsAClaimInOrderAndShrinksItFromTheLast(t *testing.T) {
	onEachCloud(t, func(w *world) {
		w = w.in("ci")
		w.startWith(poolConfig("max: 2", "max: 2"), longLease)
		w.do("one", claiming("job", 1), completed)
		w.expectSpread(1, 1, 0, 0)
		result := w.do("five", claiming("job", 5), completed)
		w.expectListed("the result", result.Nodes)
		equal(w, "added and held", [2]int{result.AddedCount, result.NodeCount}, [2]int{4, 5})
		w.do("five", claiming("job", 5), completed)
		w.expectSpread(5, 2, 2, 1)

		equal(w, "held", w.do("three", claiming("job", 3), completed).NodeCount, 3)
		w.expectSpread(5, 2, 1, 0)
		w.do("end", releasing("job"), completed)
		w.expectSpread(5, 0, 0, 0)
		w.results()
	})
}

func TestAPoolSpills(t *testing.T) {
	failing := func(op fakecloud.Op, kind providers.Kind) func(*world) {
		return func(a *world) { a.inject(op, fakecloud.Fault{Err: providers.Errorf(kind, "no")}) }
	}
	for name, c := range map[string]struct {
		settings string
		hinder   func(a *world)
		first    int
		reason   events.Reason
	}{
		"stock":   {"", func(a *world) { a.cloud.SetStock("a", 1) }, 1, events.OutOfStock},
		"quota":   {"", failing(fakecloud.Grow, providers.Quota), 0, events.Quota},
		"outage":  {"", failing(fakecloud.Observe, providers.Transient), 0, events.ProviderError},
		"creates": {"", failing(fakecloud.Grow, providers.Transient), 0, events.ProviderError},
		"max":     {"max: 0", func(*world) {}, 0, events.OutOfBounds},
		"sources": {"sources: {other: {}}", func(*world) {}, 0, events.Forbidden},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, fakecloud.Named).in("ci")
			c.hinder(w.in("a"))
			w.startWith(poolConfig(c.settings), longLease)
			w.expectListed("the result", w.do("claim", claiming("job", 3), completed).Nodes)
			w.awaitSpread(c.first, 3-c.first, 0)
			status := w.status()
			if why := status.Members[0].PassedOver; why == nil || why.Reason != c.reason || !status.Condition.Healthy {
				t.Errorf("a was passed over for %+v, and the pool is %+v", why, status.Condition)
			}
		})
	}
}

func TestAPoolSpillsAtAnAccountsLimit(t *testing.T) {
	w := newWorld(t, fakecloud.Named).in("ci")
	config := strings.Replace(poolConfig("account: small", "account: cloud", "account: cloud"),
		"accounts:\n", "accounts:\n  small: {provider: fake, settleTime: 100ms, limits: {nodes: 2}}\n", 1)
	w.startWith(config, longLease)
	w.do("two", claiming("job", 2), completed)
	w.do("three", claiming("job", 3), completed)
	w.expectSpread(3, 2, 1, 0)
}

func TestAPoolDoesNotSpillWhileAnOutcomeIsUnknown(t *testing.T) {
	w := newPool(t)
	lost := w.in("a").inject(fakecloud.Grow, fakecloud.Fault{Err: fakecloud.ErrLostReply, Times: 2})
	held := w.in("a").inject(fakecloud.Grow, fakecloud.Fault{Hold: true, Times: 1})
	w.send("claim", claiming("job", 2))
	w.awaitHeld(held)
	equal(w, "replies lost", lost.Returned(), 2)
	w.in("b").settle()
	w.in("b").expectNoWrites()
	held.Lift()
	w.await("claim", completed)
	w.expectSpread(2, 2, 0, 0)
}

func TestAnAtomicPoolClaimComesFromOneMember(t *testing.T) {
	w := newPool(t, "max: 2")
	w.cloud.SetStock("b", 1)
	result := w.do("claim", claiming("job", 3)+`,"atomic":true`, completed)
	w.expectSpread(4, 0, 0, 3)
	w.expectListed("the result", result.Nodes)
}

func TestAPoolClaimFailsWhenNoMemberDelivers(t *testing.T) {
	w := newPool(t)
	for name, left := range map[string]int{"a": 0, "b": 1, "c": 0} {
		w.cloud.SetStock(name, left)
	}
	w.expectListed("what it left behind", w.do("claim", claiming("job", 3), events.OutOfStock).Nodes)
	w.expectSpread(1, 0, 1, 0)

	// A member that is marked sold out is still asked when no other delivers.
	w.cloud.SetStock("c", 2)
	w.do("again", claiming("job", 3), completed)
	w.expectSpread(3, 0, 1, 2)
}

func TestPoolClaimsWaitForRoomOldestFirstAndCanBeCancelled(t *testing.T) {
	w := newPool(t, "max: 1", "max: 1", "max: 0")
	w.do("full", claiming("full", 2), completed)
	w.publish(request("first", claiming("first", 1)), request("second", claiming("second", 1)), request("third", claiming("third", 1)))
	w.expectOpen("first", "second", "third")
	w.do("cancel", `"action":"cancel","request":"first"`, completed)
	w.await("first", events.Cancelled)
	w.do("less", claiming("full", 1), completed)
	w.await("second", completed)
	w.expectOpen("third")
}

func TestAPoolTakesOnlyClaimReleaseAndCancel(t *testing.T) {
	w := newPool(t)
	for i, fields := range []string{
		`"action":"set","size":1`, `"action":"add","count":1`, `"action":"remove","count":1`, `"action":"replace"`, `"action":"pause"`, `"action":"resume"`,
		`"action":"protect","nodes":["n"]`, `"action":"unprotect","nodes":["n"]`, `"action":"forget"`,
	} {
		w.expectMention(w.do(fmt.Sprint(i), fields, events.Invalid), "is a pool")
	}
	w.send("try", claiming("job", 1)+`,"dryRun":true`)
	w.await("try-dry-run", completed)
	w.expectSpread(0, 0, 0, 0)
}

func TestAPoolMakesALostNodeGoodFromTheFirstMemberThatCan(t *testing.T) {
	w := newPool(t, "max: 1", "max: 1")
	w.in("a").do("own", claiming("own", 1), completed)
	w.do("claim", claiming("job", 2), completed)
	w.in("a").do("end", releasing("own"), completed)
	w.expectSpread(3, 0, 1, 1)

	w.cloud.Delete(w.in("c").nodes()...)
	w.expectSpread(4, 1, 1, 0)
	w.cloud.SetStock("a", 0)
	w.cloud.Delete(w.in("a").nodes()...)
	w.expectSpread(5, 0, 1, 1)
}

func TestAPoolClaimExpiresInEveryMember(t *testing.T) {
	w := newPool(t, "max: 1")
	w.do("claim", claiming("job", 2), completed)
	w.send("soon", claiming("job", 2)+`,"ttl":"200ms"`)
	equal(w, "the claim that expired", w.awaitEvent(events.ClaimExpired).Claim, "job")
	w.expectSpread(2, 0, 0, 0)
}

func TestAPoolReleaseRemovesTheNodesThatItNames(t *testing.T) {
	w := newPool(t, "max: 1, scaleDownDelay: 1h", "scaleDownDelay: 1h")
	w.do("claim", claiming("job", 2), completed)
	named := w.in("b").nodes()[0]
	removed := w.do("end", releasing("job")+fmt.Sprintf(`,"nodes":[%q]`, named), completed).Removed
	equal(w, "removed", fmt.Sprint(len(removed), ids(removed), removed[0].Group), fmt.Sprint(1, []string{named}, "b"))
	w.expectSpread(2, 1, 0, 0)
}

func TestMembersStayOrdinaryGroupsInSeveralPools(t *testing.T) {
	w := newPool(t, "max: 4, sources: {web: {max: 3}, default: {}}", "max: 0", "max: 1")
	w.in("a").do("base", `"action":"add","count":1`, completed)
	// One name is three claims, and the source's quota in a counts them all.
	w.in("a").as("web", claimOf("job", 1), completed)
	w.in("back").as("web", claimOf("job", 2), completed)
	w.as("web", claimOf("job", 1), completed)
	w.expectSpread(5, 4, 0, 1)
	var pools []string
	for _, claim := range w.in("a").status().Claims {
		pools = append(pools, fmt.Sprint(claim.Pool, len(claim.Nodes)))
	}
	w.expectIDs("claims in a", pools, []string{"1", "back1", "ci1"})

	w.in("a").as("web", events.Request{Action: events.Release, Name: "job"}, completed)
	w.in("back").as("web", events.Request{Action: events.Release, Name: "job"}, completed)
	w.expectSpread(5, 2, 0, 0)
	equal(w, "the other pool's nodes", len(w.claim("job").Nodes), 1)
}

func TestAWorkerKilledBetweenMembersDoublesNothing(t *testing.T) {
	for _, member := range members {
		for _, after := range []bool{false, true} {
			t.Run(fmt.Sprint(member, " after ", after), func(t *testing.T) {
				w := newWorld(t, fakecloud.Named).in("ci")
				w.cloud.SetStock("a", 1)
				w.cloud.SetStock("b", 2)
				create := w.in(member).inject(fakecloud.Grow, fakecloud.Fault{Hold: true, After: after})
				doomed := w.startWith(poolConfig(), shortLease)
				w.send("claim", claiming("job", 5))
				w.awaitHeld(create)
				doomed.kill()
				create.Lift()

				w.startWith(poolConfig(), longLease)
				w.startWith(poolConfig(), longLease)
				w.expectListed("the result", w.await("claim", completed).Nodes)
				w.expectSpread(5, 1, 2, 2)
				w.results()
			})
		}
	}
}

func TestAPoolsStatusHistoryAndUsageAddUpItsMembers(t *testing.T) {
	w := newPool(t, "max: 2, price: 3600", "price: 7200")
	w.in("a").do("own", claiming("job", 1), completed)
	w.in("back").do("other", claiming("job", 1), completed)
	held := w.do("claim", claiming("job", 3), completed).Nodes
	status := w.status()
	var shown []events.Node
	for _, node := range status.Nodes {
		shown = append(shown, node.Node)
	}
	w.expectIDs("nodes in status", ids(shown), ids(held))
	w.expectIDs("the claim's nodes", status.Claims[0].Nodes, ids(held))
	equal(w, "sizes", fmt.Sprint(status.Size, status.Ready, status.Target, status.Members[0].Nodes, status.Members[1].Nodes), "3 3 3 1 2")

	w.in("a").settle()
	until := time.Now()
	usage := func(group, by string) map[string]float64 {
		read, err := w.env.Client.Usage(t.Context(), client.UsageQuery{Group: group, By: by, Since: until.Add(-settleTime), Until: until})
		w.must(err)
		costs := map[string]float64{}
		for _, row := range read.Rows {
			costs[row.Key] = row.Cost
		}
		return costs
	}
	for range 2 {
		equal(w, "the pool's cost", fmt.Sprint(usage("ci", "group"), usage("ci", "source")), "map[a:0.1 b:0.4] map[default:0.5]")
		equal(w, "the cost of all", fmt.Sprint(usage("", "group")), "map[a:0.2 b:0.4 c:0]")
		w.do("end", releasing("job"), completed)
		w.awaitSpread(1, 0, 1)
	}
	var freed []string
	for item, err := range w.env.Client.History(t.Context(), client.HistoryQuery{Group: "ci"}) {
		w.must(err)
		if item.Entry.Kind == events.ChangeHeld && len(freed) > 0 {
			t.Errorf("%s is held after the release", item.Entry.Node)
		}
		if e := item.Entry; e.Pool != "ci" || !slices.Contains(members[:2], e.Group) {
			t.Errorf("the pool's history has %+v", e)
		} else if e.Kind == events.ChangeFreed && e.Cause == events.CauseReleased {
			freed = append(freed, e.Node)
		}
	}
	w.expectIDs("freed", freed, ids(held))
}

func TestAGroupThatLeavesAPoolKeepsItsShareUntilTheClaimShrinks(t *testing.T) {
	w := newWorld(t, fakecloud.Named).in("ci")
	old := w.startWith(poolConfig("max: 1"), longLease)
	w.do("claim", claiming("job", 2), completed)
	old.stop()
	w.startWith(strings.Replace(poolConfig("max: 1"), "[a, b, c]", "[b, c]", 1), longLease)
	w.expectListed("the result", w.do("more", claiming("job", 3), completed).Nodes)
	equal(w, "the claim's nodes in status", len(w.claim("job").Nodes), 3)
	w.do("less", claiming("job", 2), completed)
	w.expectSpread(3, 0, 2, 0)
}
