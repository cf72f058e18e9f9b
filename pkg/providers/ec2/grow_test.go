package ec2_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/providers"
	sim "github.com/scaler/scaler/test/rigs/sim/ec2"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

func TestOneFleetSpreadsOverTheOfferingsThatHaveStock(t *testing.T) {
	r := newRig(t)
	r.SetOfferingStock(sim.Offering{Type: "c7i.large"}, 1)
	r.SetOfferingStock(sim.Offering{Type: "c6i.large", Subnet: "subnet-a"}, 0)
	r.respec(`{"tags": {"team": "ci"}, "launchTemplate": "` + sim.LaunchTemplateID + `"}`)
	step := newStep(3)
	made, _ := r.send(step, "")
	equal(t, "fleets", r.calls("CreateFleet"), 1)
	equal(t, "tags", r.Instances()[0].Tags, map[string]string{"team": "ci", "scaler:group": "web", "scaler:step": step.Key})

	listed := r.observe().Nodes
	for i, want := range []struct{ instanceType, subnet, zone string }{
		{"c7i.large", "subnet-a", "eu-west-1a"}, {"c6i.large", "subnet-b", "eu-west-1b"}, {"c6i.large", "subnet-b", "eu-west-1b"},
	} {
		for _, node := range []providers.Node{made[i], listed[i]} {
			equal(t, "the type", node.InstanceType, want.instanceType)
			equal(t, "the provider id", node.ProviderID, "aws:///"+want.zone+"/"+node.ID)
			equal(t, "the price", node.Price, sim.SpotPrice(want.instanceType, want.subnet))
			equal(t, "a recent launch time", time.Since(node.CreatedAt) < time.Hour, true)
		}
		equal(t, "addresses", len(listed[i].Addresses), 2)
	}
	equal(t, "readings of prices", r.calls("DescribeSpotPriceHistory"), 1)
}

func TestTheLaunchTemplateAloneIsASpec(t *testing.T) {
	r := newRig(t)
	r.group.Spec = simkit.Values(map[string]string{"launchTemplate": sim.LaunchTemplate})
	equal(t, "the price", r.grow(1)[0].Price, 0)
	equal(t, "the offering", r.Instances()[0].Offering, sim.Offering{Type: "c7i.large", Subnet: "subnet-a", Market: sim.OnDemand})
	equal(t, "readings of prices", r.calls("DescribeSpotPriceHistory"), 0)
}

func TestPricesThatCannotBeReadFailNothing(t *testing.T) {
	r := newRig(t)
	r.Deny("DescribeSpotPriceHistory")
	equal(t, "the price in the receipt", r.grow(1)[0].Price, 0)
	equal(t, "the price in the list", r.observe().Nodes[0].Price, 0)
	equal(t, "readings of prices", r.calls("DescribeSpotPriceHistory"), 1)
}

func TestErrorsInsideA200AreDefinite(t *testing.T) {
	r := newRig(t)
	for code, want := range map[string]struct {
		kind   providers.Kind
		spills bool
	}{
		"UnfulfillableCapacity":             {providers.OutOfStock, true},
		"InsufficientFreeAddressesInSubnet": {providers.OutOfStock, true},
		"MaxSpotInstanceCountExceeded":      {providers.OutOfStock, true},
		"VcpuLimitExceeded":                 {providers.Quota, true},
		"InvalidAMIID.NotFound":             {providers.Permanent, true},
		"UnauthorizedOperation":             {providers.Auth, false},
		// The token is used up, so sending the same step again would replay these for ever.
		"RequestLimitExceeded": {providers.Transient, false},
		"InternalError":        {providers.Transient, false},
	} {
		r.FailNextFleets(code)
		_, err := r.send(newStep(2), want.kind)
		mentions(t, err, "0 of 2 instances: "+code)
		equal(t, code+" spills", providers.ConcernsSpec(err), want.spills)
	}
}

func TestNoStockOutweighsAWrongOffering(t *testing.T) {
	r := newRig(t)
	r.respec(`{"subnets": ["subnet-z", "subnet-a"]}`)
	r.SetStock("web", 1)
	made, err := r.send(newStep(2), providers.OutOfStock)
	equal(t, "the receipt", ids(made), r.Inventory("web"))
	mentions(t, err, "1 of 2 instances: InsufficientInstanceCapacity, InvalidSubnetID.NotFound")
}

func TestOnlyItsCodeTellsA500ForNoStockFromAnother(t *testing.T) {
	r := newRig(t)
	r.SetQuirks(sim.Quirks{SoldOutIs500: true})
	r.SetStock("web", 0)
	_, _ = r.send(newStep(1), providers.OutOfStock)
	equal(t, "the status", r.Calls()[0].Status, 500)
	r.Inject(simkit.Fault{On: simkit.Create, Do: simkit.Fail})
	_, _ = r.send(newStep(1), providers.Unknown)
}

func TestAResendWithOtherUserDataWaitsForListsAndMakesNothingTwice(t *testing.T) {
	r := newRig(t)
	r.account.SettleTime = time.Hour
	r.SetListLag(settleTime)
	step := newStep(3)
	r.Inject(simkit.Fault{On: simkit.Create, Do: simkit.LoseReply})
	_, _ = r.send(sentBy("first", step), providers.Unknown)

	r.reopen(`{}`)
	r.resend(sentBy("second", step), "")
	equal(t, "machines", len(r.Inventory("web")), 3)
	for _, node := range r.observe().Nodes {
		if found := simkit.CheckInOf(r, node.ID); found.Name != node.Name || !strings.HasSuffix(found.Token, fmt.Sprint("-", node.Slot)) {
			t.Errorf("%+v has %+v", node, found)
		}
	}
	if fleets := r.calls("CreateFleet"); fleets > 6 {
		t.Errorf("%d fleets were sent, want at most one for each slot and worker", fleets)
	}
}

func TestAResendAfterALostReply(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		quirks      sim.Quirks
		lag         time.Duration
		stock, made int
		// meanwhile is what happens before a successor sends the step again. Stock is back by then.
		meanwhile func(*rig)
		want      providers.Kind
	}{
		"replays what lists lack":       {lag: time.Hour, stock: 3, made: 3},
		"replays a shortfall":           {lag: time.Hour, stock: 2, made: 2, want: providers.OutOfStock},
		"replays that it was sold out":  {stock: 0, made: 0, want: providers.OutOfStock},
		"may launch if it was sold out": {quirks: sim.Quirks{SoldOutRepeatLaunches: true}, stock: 0, made: 3},
		"outlasts its token":            {quirks: sim.Quirks{TokenLife: time.Nanosecond}, stock: 3, made: 3},
		"outlasts a shortfall's token":  {quirks: sim.Quirks{TokenLife: time.Nanosecond}, stock: 2, made: 2, want: providers.Transient},
		"has other user data":           {lag: settleTime / 2, stock: 3, made: 3, meanwhile: func(r *rig) { r.respec(`{"cloudInit": "edited"}`) }},
		"meets a token that made nothing": {
			stock: 0, made: 0, want: providers.Transient, meanwhile: func(r *rig) { r.respec(`{"cloudInit": "edited"}`) },
		},
		"meets a new template version": {lag: time.Hour, stock: 3, made: 3, meanwhile: func(r *rig) { r.NewTemplateVersion() }},
		"finds its instances gone": {
			quirks: sim.Quirks{RepeatTellsOfTermination: true}, lag: settleTime / 2, stock: 3, made: 3, meanwhile: func(r *rig) {
				for _, id := range r.Inventory("web") {
					r.Reclaim(id)
				}
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, step := newRig(t), newStep(3)
			r.SetQuirks(c.quirks)
			r.SetListLag(c.lag)
			r.SetStock("web", c.stock)
			r.Inject(simkit.Fault{On: simkit.Create, Do: simkit.LoseReply})
			_, _ = r.send(step, providers.Unknown)
			if r.SetStock("web", simkit.Unlimited); c.meanwhile != nil {
				c.meanwhile(r)
			}
			r.reopen(`{}`)
			r.resend(step, c.want)
			equal(t, "machines ever made", len(r.History("web").Made), c.made)
		})
	}
}

func TestAThrottledSendIsFinishedWithoutRepeatingAFleet(t *testing.T) {
	r := newRig(t)
	step := sentBy("first", newStep(20))
	r.Inject(simkit.Fault{On: simkit.Create, Do: simkit.Throttle, Skip: 5})
	_, _ = r.send(step, providers.Throttled)
	r.resend(step, "")
	equal(t, "fleets", r.calls("CreateFleet"), 21)
}

func TestAFleetThatEmptiesTheBucketOfInstancesKeepsWhatCame(t *testing.T) {
	r := newRig(t)
	r.SetQuirks(sim.Quirks{FleetsDrawInstances: true})
	r.SetPublishedLimits()
	made, err := r.send(newStep(1100), providers.Transient)
	mentions(t, err, "RequestLimitExceeded")
	equal(t, "nodes in the receipt", len(made), len(r.Inventory("web")))
	equal(t, "throttled calls", r.Throttled(), 1)
}
