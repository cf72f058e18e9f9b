package group_test

import (
	"testing"
	"time"

	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/steps"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/simulation"
)

func TestANodeIsSaidToStayOnlyOnceAListCanTell(t *testing.T) {
	for _, tookEffect := range []bool{true, false} {
		w := newWorld(t, simulation.Naming)
		w.Cloud.Lag = 10 * time.Second
		w.begin(2)
		w.Cloud.Fail(steps.Remove, 1, simulation.Fault{Kind: providers.Unknown, TookEffect: tookEffect})
		w.Cloud.Fail(steps.Remove, 1, simulation.Fault{Kind: providers.Auth})
		if id := w.remove(1); tookEffect {
			w.await(id, "")
			w.settleAt(1, 2)
		} else {
			w.await(id, events.Auth)
			w.settleAt(2, 2)
		}
		w.equal("drift events", w.EventsOf(events.Drift), 0)
	}
}

func TestATotalDoesNotCountANodeThatMayBeGone(t *testing.T) {
	w := newWorld(t, simulation.Counting)
	w.Cloud.Lag = 10 * time.Second
	w.begin(2)
	w.Cloud.Fail(steps.Remove, 1, lostAnswer)
	w.Cloud.Fail(steps.Remove, 1, simulation.Fault{Kind: providers.Quota})
	w.remove(1)
	w.Run(3 * time.Second)
	w.await(w.add(1), "")
	w.settleAt(2, 3)
}

func TestAStepThatAPauseHoldsDoesNotHoldTheOtherDirection(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.begin(2)
		w.Cloud.Fail(steps.Remove, 1, simulation.Fault{Kind: providers.Unknown})
		w.remove(1)
		w.Run(300 * time.Millisecond)
		w.Send(events.Request{Action: events.Pause, Direction: events.Down, TTL: time.Hour})
		w.await(w.add(1), "")
		w.settleAt(2, 3)
	})
}

func TestASuccessorWithdrawsToTheTotalOfItsOwnTime(t *testing.T) {
	w := newWorld(t, simulation.Counting)
	w.Cloud.Stock = 0
	w.begin(0)
	add := w.add(2)
	w.Run(time.Second)
	w.Cloud.Fail(steps.Withdraw, 1, simulation.Fault{Kind: providers.Unknown})
	w.cancel(add)
	w.RunUntil(time.Minute, func() bool { return w.Cloud.Calls[steps.Withdraw] > 0 })
	w.Send(events.Request{Action: events.Pause, Direction: events.Down, TTL: time.Minute})
	w.Crash()
	w.Start()
	w.Cloud.Stock = 10
	w.Cloud.Fill()
	w.await(w.add(2), "")
	w.settleAt(2, 2)
}

func TestAnActivityThatFailsEndsItsRequestWithTheCause(t *testing.T) {
	w := newWorld(t, simulation.Token)
	w.Cloud.Stock = 1
	w.begin(0)
	w.equal("added", w.await(w.add(3), events.OutOfStock).AddedCount, 1)
	w.settleAt(1, 1)
}

func TestANodeThatListsHaveLostIsNotSaidToStay(t *testing.T) {
	w := newWorld(t, simulation.Naming)
	w.Cloud.DeleteTime = 0
	w.begin(2)
	w.Cloud.Fail(steps.Remove, 10, simulation.Fault{Kind: providers.Transient})
	id := w.removeNodes("n1")
	w.Run(300 * time.Millisecond)
	w.Cloud.DeleteOutside(w.Cloud.Machine("n1"))
	w.await(id, "")
	w.settleAt(1, 2)
}

func TestAListThatArrivesAfterTheGroupIsDroppedStillCreditsItsNodes(t *testing.T) {
	w := newWorld(t, simulation.Counting)
	w.begin(0)
	id := w.add(1)
	w.RunUntil(time.Minute, func() bool { return len(w.Cloud.Machines) > 0 })
	lists := w.Cloud.Calls[simulation.ListCall]
	w.RunUntil(time.Minute, func() bool { return w.Cloud.Calls[simulation.ListCall] > lists })
	w.Serve(false)
	w.Run(time.Second)
	w.Serve(true)
	w.await(id, "")
	w.settleAt(1, 1)
	w.equal("drift events", w.EventsOf(events.Drift), 0)
}

func TestAWithdrawalThatWasCutShortIsSentAgainHoweverLate(t *testing.T) {
	w := newWorld(t, simulation.Counting)
	w.Cloud.Stock = 0
	w.begin(0)
	add := w.add(2)
	w.Run(time.Second)
	w.Cloud.Fail(steps.Withdraw, 8, lostAnswer)
	w.cancel(add)
	w.settleAt(0, 0)
	w.equal("withdrawals", w.Cloud.Calls[steps.Withdraw], 9)
}

func TestACreateIsNotSentAgainOnceOneOfItsNodesHasGone(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simulation.Keyless)
	w.Settings.Max, w.Cloud.Stock, w.Cloud.Duds, w.Cloud.BootTime, w.Cloud.DeleteTime = 3, 1, 1, 0, 0
	w.begin(0)
	w.Cloud.Fail(steps.Grow, 1, lostAnswer)
	add := w.add(3)
	w.Run(time.Second)
	w.Cloud.Stock = 10
	w.await(add, "")
	w.settleAt(3, 4)
}

func TestWhatIsOwedIsKeptWhileACreateIsUnderWay(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simulation.Counting)
	w.Cloud.Lag = 4 * time.Second
	w.begin(0)
	w.Send(events.Request{Action: events.Add, Count: 3, Timeout: 2 * time.Second})
	w.Run(time.Second)
	w.Cloud.Fail(steps.Grow, 1, simulation.Fault{Delay: 50 * time.Second})
	w.Cloud.Fail(steps.Remove, 1, simulation.Fault{Kind: providers.Quota})
	w.await(w.add(1), "")
	w.settleAt(1, 3)
}

func TestWhatIsOwedIsKeptAcrossAGapBetweenLists(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simulation.Counting)
	w.Cloud.Lag, w.Cloud.Stock = 25*time.Second, 0
	w.begin(0)
	add := w.add(1)
	w.Run(time.Second)
	w.Cloud.Fail(steps.Withdraw, 20, simulation.Fault{Kind: providers.Transient})
	w.await(w.cancel(add), "")
	w.Cloud.Fail(simulation.ListCall, 6, simulation.Fault{Kind: providers.Transient})
	w.Run(45 * time.Second)
	w.Cloud.Stock = 1
	w.Cloud.Fill()
	w.settleAt(0, 1)
}

func TestABootingNodeThatCannotBeRemovedGoesOnBeingAwaited(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simulation.Naming)
	w.Settings.Min = 1
	w.begin(0)
	set := w.set(1)
	w.Run(time.Second)
	w.Cloud.Fail(steps.Remove, 1, simulation.Fault{Kind: providers.Quota})
	w.await(w.removeNodes("n1"), events.Quota)
	w.expect(w.Node("n1").Phase != fleet.Held, "a node that was never ready not to be given out")
	w.await(set, "")
}

func TestTheSuccessorOfANodeThatIsFirstSeenGoingDoesNotJoinTheBase(t *testing.T) {
	w := newWorld(t, simulation.Token)
	w.Cloud.DeleteTime = 5 * time.Second
	w.begin(0)
	add := w.add(2)
	w.RunUntil(time.Minute, func() bool { return len(w.Cloud.Machines) == 2 })
	w.Cloud.Terminate(w.Cloud.Machine("n2"))
	w.Cloud.Fill()
	w.await(add, "")
	w.settleAt(2, 3)
}

func TestACallThatIsStillOnItsWayDoesNotExplainASuccessor(t *testing.T) {
	w := newWorld(t, simulation.Token)
	w.begin(1)
	w.Cloud.Fail(steps.Grow, 1, simulation.Fault{Delay: 50 * time.Second})
	claim := w.claim("ci", "a", 1)
	w.Run(time.Second)
	w.Cloud.Terminate(w.Cloud.Machine("n1"))
	w.Run(10 * time.Second)
	w.Cloud.Fill()
	w.await(claim, "")
	w.Run(5 * time.Minute)
	w.equal("base", w.Record().Demand.Base, 1)
}

func TestWhatIsOwedIsKeptWhileListsLagBehindOtherNodes(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simulation.Token)
	w.Cloud.Lag, w.Cloud.BootTime, w.Cloud.Stock, w.Settings.Retry.Attempts = 25*time.Second, 0, 2, 1
	w.begin(0)
	add := w.add(3)
	w.Run(time.Second)
	w.await(w.Send(events.Request{Action: events.Pause, Direction: events.Down, TTL: time.Minute}), "")
	w.Run(15 * time.Second)
	w.Cloud.Stock = 3
	w.Cloud.Fill()
	w.await(add, events.OutOfStock)
	w.settleAt(2, 3)
}

func TestACreateThatFailedInDoubtDoesNotExplainAReplacement(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simulation.Token)
	w.Cloud.BootTime, w.Cloud.DeleteTime = 0, 0
	w.begin(1)
	w.Cloud.Fail(steps.Grow, 1, simulation.Fault{Kind: providers.Unknown})
	w.Cloud.Fail(steps.Grow, 1, simulation.Fault{Kind: providers.Transient})
	claim := w.claim("ci", "job", 3)
	w.RunUntil(time.Minute, func() bool { return w.Cloud.Calls[steps.Grow] == 1 })
	w.Crash()
	w.Run(20 * time.Second)
	w.Start()
	w.Run(18 * time.Second)
	w.Cloud.Terminate(w.Cloud.Machine("n1"))
	w.await(claim, "")
	w.settleAt(1, 5)
}

func TestWhichStepsWaitOutAnOustedWorkersLease(t *testing.T) {
	for kind, waits := range map[simulation.Kind]bool{simulation.Naming: false, simulation.Token: true, simulation.Keyless: true, simulation.Counting: true} {
		for _, call := range []steps.Kind{steps.Grow, steps.Remove} {
			w := newWorld(t, kind)
			w.Settings.SettleTime = time.Second
			w.begin(2)
			w.Cloud.Fail(call, 1, simulation.Fault{Kind: providers.Unknown})
			before, send, size, made := w.Cloud.Calls[call], w.add, 3, 3
			if call == steps.Remove {
				send, size, made = w.remove, 1, 2
			}
			id := send(1)
			w.RunUntil(time.Minute, func() bool { return w.Cloud.Calls[call] > before })
			lapses := w.Kill()
			w.Start()
			w.RunUntil(time.Minute, func() bool { return w.Cloud.Calls[call] > before+1 })
			if waited := !w.Now.Before(lapses); waited != waits {
				t.Errorf("a %s on a %s cloud waited out the lease: %t", call, kind, waited)
			}
			w.await(id, "")
			w.settleAt(size, made)
		}
	}
}

func TestACloudsReplacementIsNotTakenForWhatADoubtfulStepMade(t *testing.T) {
	w := newWorld(t, simulation.Token)
	w.begin(2)
	w.Cloud.Lag = 10 * time.Second
	w.Cloud.Fail(steps.Grow, 1, simulation.Fault{Kind: providers.Unknown})
	w.Cloud.Fail(steps.Grow, 1, simulation.Fault{Kind: providers.Transient})
	claim := w.Send(events.Request{Action: events.Claim, Name: "job", Count: 1})
	// The takeover keeps the step in doubt for longer than settleTime after it began.
	w.Run(25 * time.Second)
	w.Crash()
	w.Start()
	w.Cloud.Terminate(w.Cloud.Live()[0])
	w.Cloud.Fill()
	w.await(claim, "")
	w.Run(2 * time.Hour)
	w.Settle()
	w.equal("base", w.Record().Demand.Base, 2)
	w.equal("machines", len(w.Cloud.Live()), 2)
}

func TestASoldOutResendDoesNotFreeTheRoomOfAnOustedWorkersCall(t *testing.T) {
	w := newWorld(t, simulation.Naming)
	w.SetMax(2)
	w.Cloud.Lag = 10 * time.Second
	w.begin(0)
	w.Cloud.Fail(steps.Grow, 1, simulation.Fault{Delay: 6 * time.Second})
	w.Cloud.Fail(steps.Grow, 1, simulation.Fault{Kind: providers.Quota})
	w.add(2)
	w.Run(time.Second)
	w.Kill()
	w.Start()
	w.Run(4 * time.Second)
	w.Send(events.Request{Action: events.Set, Size: 2})
	w.settleAt(2, 2)
}
