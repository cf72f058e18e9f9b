package alicloud

import (
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/sim/ess"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

var three = providers.GrowStep{Key: "three", Count: 3, Total: 3}

func TestALateGrowThatWasResentChangesNothing(t *testing.T) {
	eachESS(t, func(t *testing.T, options ess.Options) {
		for outside := range 2 {
			r := newRig(t, options)
			land := r.growLate(three)
			r.AddOutside(web, outside)
			r.grow("", resent(three))
			r.grow("", providers.GrowStep{Key: "more", Count: 4, Total: 7})
			land()
			r.expectLife(7, 0)
		}
	})
}

func TestALateGrowThatWasGivenUpShrinksNothing(t *testing.T) {
	eachESS(t, func(t *testing.T, options ess.Options) {
		r := newRig(t, options)
		land := r.growLate(three)
		r.grow("", providers.GrowStep{Key: "more", Count: 7, Total: 7})
		land()
		r.expectLife(10, 0)
		if last := r.observe().Nodes[9]; last.Step != three.Key && (!options.DesiredCapacity || !options.DeferLaunch) {
			t.Errorf("a surplus node names step %q", last.Step)
		}
	})
}

func TestAResendThatIsOvertakenFindsTheFirstSend(t *testing.T) {
	eachESS(t, func(t *testing.T, options ess.Options) {
		r := newRig(t, options)
		land := r.growLate(three)
		r.AddOutside(web, 1)
		r.before(named("ScaleWithAdjustment"), land)
		if followed := r.grow("", resent(three)); followed.Ref == "" {
			t.Error("the first send's activity was not found")
		}
		r.expectLife(4, 0)
	})
}

func TestAnAcceptedStepIsNotSentAgainThoughTheGroupChangedAndItsTokenLapsed(t *testing.T) {
	eachESS(t, func(t *testing.T, options ess.Options) {
		options.TokenLifetime = time.Nanosecond
		r := newRig(t, options)
		for range 60 { // a history of several pages
			r.DeleteOutside(web, r.AddOutside(web, 1)[0])
		}
		r.Inject(simkit.Fault{On: simkit.Create, Do: simkit.LoseReply})
		r.grow(providers.Unknown, three)
		for i, id := range r.Inventory(web) {
			r.DeleteOutside(web, id)
			r.grow("", resent(three))
			r.expectLife(63, 61+i)
		}
		if sent := r.sent("ScaleWithAdjustment"); sent != 1 || r.Mismatches() != 0 {
			t.Errorf("%d sends and %d mismatches", sent, r.Mismatches())
		}
	})
}

func TestGrowAfterARefusal(t *testing.T) {
	eachESS(t, func(t *testing.T, options ess.Options) {
		r := newRig(t, options)
		r.Refuse("ScaleWithAdjustment", http.StatusBadRequest, codeInProgress)
		r.grow(providers.Busy, three)
		if options.RefusalSpendsToken {
			r.grow(providers.Transient, resent(three))
			r.expectLife(0, 0)
			r.grow("", providers.GrowStep{Key: "next", Count: 3, Total: 3})
		} else {
			r.grow("", resent(three))
		}
		r.expectLife(3, 0)
	})
}

func TestGrowWhileAnInstanceDrains(t *testing.T) {
	eachESS(t, func(t *testing.T, options ess.Options) {
		r := newRig(t, options)
		r.SetDeleteTime(never)
		r.remove("", "remove", r.AddOutside(web, 3)[0])
		step := providers.GrowStep{Key: "refill", Count: 1, Total: 3}
		if !options.DesiredCapacity {
			r.grow(providers.Busy, step)
			if r.sent("ScaleWithAdjustment") != 0 {
				t.Error("a token was risked on a busy group")
			}
			r.Finish(web)
		}
		r.grow("", step)
		r.expectLife(4, 1)
	})
}

func TestGrowStaysWithinTheGroupsMaximum(t *testing.T) {
	eachESS(t, func(t *testing.T, options ess.Options) {
		r := newRig(t, options)
		limit := func(most int) { _ = r.SetBounds(web, providers.Bounds{Max: most}) }
		limit(2)
		r.grow(providers.Transient, three)
		r.expectLife(0, 0)

		limit(3)
		r.before(named("ScaleWithAdjustment"), func() { limit(2) })
		seen := r.observe(r.grow("", three))
		if len(seen.Ended) != 1 || seen.Ended[0].Err == nil || seen.Bounds.Max != 2 || seen.Undelivered != 0 {
			t.Errorf("a clamped step shows as %+v", seen)
		}
	})
}

func TestEachTryOnASoldOutGroupEndsWithItsReason(t *testing.T) {
	for _, options := range []ess.Options{{}, {DesiredCapacity: true}, {DesiredCapacity: true, DeferLaunch: true, OldestActivityFirst: true}, {DesiredCapacity: true, OmitActivityID: true}} {
		r := newRig(t, options)
		r.SetStock(web, 2)
		for try, made := range []int{2, 0} {
			step := providers.GrowStep{Key: strconv.Itoa(try), Count: 3 + made, Total: 5}
			ended := r.observe(r.grow("", step)).Ended
			if len(ended) != 1 || ended[0].Made != made || providers.KindOf(ended[0].Err) != providers.OutOfStock {
				t.Errorf("%+v: try %d ended as %+v", options, try, ended)
			}
		}
	}
}

func TestGrowLeavesAnOperatorsSuspensionAlone(t *testing.T) {
	r := newRig(t, ess.Options{DesiredCapacity: true})
	r.SuspendScaleOut(web, true)
	r.grow(providers.Permanent, three)
	r.expectLife(0, 0)
}

func TestAResendThatCannotConnectStaysUnknown(t *testing.T) {
	r := newRig(t, ess.Options{})
	gone := startESS(t, ess.Options{})
	gone.Close()
	r.p.domain = gone.URL()[len("http://"):]
	r.grow(providers.Transient, three)
	r.grow(providers.Unknown, resent(three))
}

func TestErrorsAreClassifiedByCode(t *testing.T) {
	r := newRig(t, ess.Options{})
	for code, want := range map[string]struct {
		status int
		kind   providers.Kind
	}{
		"Throttling.Api":                           {400, providers.Throttled},
		"SignatureNonceUsed":                       {400, providers.Unknown},
		"ServiceUnavailable":                       {503, providers.Unknown},
		"QuotaExceeded.ButAServerError":            {500, providers.Unknown},
		"IncorrectLoadBalancerStatus":              {400, providers.Busy},
		"IncorrectCapacity.NoChange":               {400, providers.Busy},
		"IdempotentParameterMismatch":              {400, providers.Transient},
		"ResourceNotAvailable.ECS":                 {400, providers.OutOfStock},
		"RecommendEmpty.DiskTypeNoStock":           {400, providers.OutOfStock},
		"RecommendEmpty.InstanceTypeSoldOut":       {403, providers.OutOfStock},
		"RecommendEmpty.InstanceTypeNotAuthorized": {400, providers.Permanent},
		"QuotaExceeded.PrivateIpAddress":           {400, providers.OutOfStock},
		"Account.Arrearage":                        {400, providers.Quota},
		"ResourceNotAvailable":                     {400, providers.Permanent},
		"QuotaExceed.Instance":                     {400, providers.Quota},
		"InsufficientBalance":                      {400, providers.Quota},
		"Forbidden.RAM":                            {403, providers.Auth},
		"InvalidSecurityToken.Expired":             {400, providers.Auth},
		"InvalidScalingGroupId.NotFound":           {404, providers.Permanent},
	} {
		t.Log(code)
		r.Refuse("ScaleWithAdjustment", want.status, code)
		r.grow(want.kind, three)
	}
	for _, fault := range []simkit.Fault{{Do: simkit.Fail, Status: 502}, {Do: simkit.Fail}, {Do: simkit.Garbage}} {
		fault.On = simkit.Create
		before := r.sent("ScaleWithAdjustment")
		r.Inject(fault)
		r.grow(providers.Unknown, three)
		if sent := r.sent("ScaleWithAdjustment") - before; sent != 1 {
			t.Errorf("%+v: %d sends", fault, sent)
		}
	}
	r.Inject(simkit.Fault{Do: simkit.Throttle, RetryAfter: 2 * time.Second})
	if hint := providers.RetryAfter(r.observeFails(providers.Throttled)); hint != 2*time.Second {
		t.Errorf("the hint is %s", hint)
	}
}

func TestThrottlingWhileASpentTokenIsLookedIntoStaysThrottling(t *testing.T) {
	r := newRig(t, ess.Options{})
	r.Refuse("ScaleWithAdjustment", http.StatusBadRequest, codeMismatch)
	r.Inject(simkit.Fault{Name: "DescribeScalingActivities", Skip: 1, Do: simkit.Throttle})
	r.grow(providers.Throttled, resent(three))
}
