package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

// drill is the load for actions whose effect depends on what the group is doing at the time. It plays stories one after
// another, each from an empty group, so that it knows. They hold whatever faults come, and however long those last.
type drill struct {
	caller
	// rival shares the group's account.
	rival caller
	cloud cloud
	desk  desk
	// stories are its own, which run plays.
	stories []story
	stop    <-chan struct{}
	thaws   *thaws
	alarm   alarm

	passed []string
	// failure ends the drill, since the group's state is no longer known.
	failure string
}

type story struct {
	name string
	tell func(take)
}

// run plays the stories in turn, from the nth, until stop is closed.
func (d *drill) run(ctx context.Context, stop <-chan struct{}, n int) {
	for d.stop = stop; d.failure == "" && ctx.Err() == nil; n++ {
		select {
		case <-stop:
			return
		default:
			d.rehearse(ctx, d.stories[n%len(d.stories)])
		}
	}
}

// rehearse plays a story, and then checks what holds for all.
func (d *drill) rehearse(ctx context.Context, s story) {
	d.play(ctx, story{s.name, func(t take) {
		began := time.Now()
		s.tell(t)
		t.settle(nil)
		log := t.cloud.History(t.name)
		_, most := extremes(began, log)
		t.expect(most <= drillMax, "the group had %d machines, over its max", most)
		_, most = extremes(began, log, t.cloud.History(t.rival.name))
		t.expect(most <= drillLimit, "the account had %d machines, over its limit", most)
		// Only a machine that a result has listed is sure to have been ready, and so to be asked.
		for _, result := range t.results.of(t.name) {
			for _, id := range idsOf(slices.Concat(result.Added, result.Nodes)) {
				consented := t.desk.of(id).consented
				t.expect(!consented.IsZero() && consented.Before(log.DeletedAt[id]), "%s was deleted without its consent", id)
			}
		}
	}})
}

func (d *drill) play(ctx context.Context, s story) {
	if d.failure != "" {
		return
	}
	over := make(chan struct{})
	go func() {
		defer close(over)
		s.tell(take{d, ctx, s.name})
		d.passed = append(d.passed, s.name)
	}()
	<-over
}

func (d *drill) judge(v verdict, passed map[string]int) {
	if d.failure != "" {
		v[failedDrill] = append(v[failedDrill], d.failure)
	}
	for _, name := range d.passed {
		passed[name]++
	}
}

// extremes returns the fewest and the most machines that some logs have had together, from a moment on.
func extremes(since time.Time, logs ...simkit.History) (least, most int) {
	moments, sizes := []time.Time{since}, []int{}
	for _, log := range logs {
		moments = slices.AppendSeq(slices.AppendSeq(moments, maps.Values(log.MadeAt)), maps.Values(log.DeletedAt))
	}
	for _, moment := range slices.DeleteFunc(moments, since.After) {
		size := 0
		for _, log := range logs {
			for id, made := range log.MadeAt {
				if gone, deleted := log.DeletedAt[id]; !made.After(moment) && (!deleted || gone.After(moment)) {
					size++
				}
			}
		}
		sizes = append(sizes, size)
	}
	return slices.Min(sizes), slices.Max(sizes)
}

// take is one telling of a story. As in a test, the first thing that is wrong ends it.
type take struct {
	*drill
	ctx   context.Context
	story string
}

func (t take) expect(holds bool, format string, args ...any) {
	if holds {
		return
	}
	// A story that is cut short has shown nothing.
	if !errors.Is(context.Cause(t.ctx), errCutShort) {
		t.failure = fmt.Sprintf("%s: %s, after r%d at %s: %s", t.name, t.story, len(t.sent), time.Now().Format(time.StampMilli), fmt.Sprintf(format, args...))
		t.alarm.raise(t.failure)
	}
	runtime.Goexit()
}

func (t take) must(err error) { t.expect(err == nil, "%v", err) }

func (t take) await(what string, holds func() bool) { t.must(await(t.ctx, what, holds)) }

func (t take) start(request events.Request) (id string) {
	id, err := t.send(t.ctx, request)
	t.must(err)
	return id
}

// end waits for a result, which must be completed or else have one of the reasons.
func (t take) end(id string, reasons ...events.Reason) events.Result {
	result, err := t.wait(t.ctx, id)
	t.must(err)
	t.expect(slices.Contains(reasons, result.Reason) || len(reasons) == 0 && result.Outcome == events.Completed,
		"%s (%s) %s %s, where %q was due: %s", id, result.Action, result.Outcome, result.Reason, reasons, result.Message)
	return result
}

func (t take) do(request events.Request, reasons ...events.Reason) events.Result {
	return t.end(t.start(request), reasons...)
}

func (t take) inventory() []string { return t.cloud.Inventory(t.name) }

func sameSet(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

// has checks that the cloud has just these machines.
func (t take) has(ids []string) {
	now := t.inventory()
	t.expect(sameSet(now, ids), "the cloud has %q, where %q was due", now, ids)
}

// settle waits until it has.
func (t take) settle(ids []string) {
	_ = await(t.ctx, "", func() bool { return sameSet(t.inventory(), ids) })
	t.has(ids)
}

// linger waits until all requests so far have been decided, and then gives what should not happen time to.
func (t take) linger() {
	t.do(events.Request{Action: events.Add})
	pause(t.ctx, between(t.random, 500*time.Millisecond, 2*time.Second))
}

func (t take) stillOpen(id string) {
	result, answered := t.results.get(t.name, id)
	t.expect(!answered, "%s (%s) %s too soon: %s", id, result.Action, result.Outcome, result.Message)
}

// fill gives the empty group a base.
func (t take) fill(count int) []string {
	ids := idsOf(t.do(events.Request{Action: events.Add, Count: count}).Added)
	t.expect(len(ids) == count, "an add of %d completed with %q", count, ids)
	t.settle(ids)
	return ids
}

// clear checks the target, and takes the base away.
func (t take) clear(target int) {
	found := t.do(events.Request{Action: events.Set}).TargetBefore
	t.expect(found == target, "the target was %d, where %d was due", found, target)
}
