package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// disturb runs the load and the faults. The clouds' faults go on throughout. No other begins once unharmed has ended.
func (r *round) disturb(ctx, unharmed context.Context) (err error) {
	var load, clouds crew
	stop := make(chan struct{})
	calming, calm := context.WithCancel(ctx)
	defer func() {
		calm()
		err = errors.Join(r.alarm.pass(err), clouds.wait())
		close(stop)
		err = errors.Join(err, load.wait())
	}()
	begin := func(on func(cloud) bool) {
		for _, s := range r.senders {
			if on(s.cloud) {
				load.start(func() error { return r.alarm.pass(s.run(ctx, stop)) })
			}
		}
		for _, c := range r.clouds {
			if random, faults := r.newRandom(), r.chosen(c.faults(), c.interruptions(r.tenants)); on(c) {
				goOn := func() bool { return calming.Err() == nil }
				clouds.start(func() error {
					err := cmp.Or(r.deal(calming, random, faults, goOn), r.repeat(calming, calming, random, faults))
					if errors.Is(err, context.Canceled) {
						return nil // The calm cuts a cloud's fault short.
					}
					return err
				})
			}
		}
	}
	early := func(c cloud) bool { return r.released != "" && c.released() }
	if begin(early); r.released != "" {
		if err := r.strike(ctx, r.newRandom(), fault{"rolling update from the last release", r.upgrade}); err != nil {
			return err
		}
	}
	if err := r.awaitCluster(ctx); err != nil {
		return err
	}
	begin(func(c cloud) bool { return !early(c) })
	for _, t := range r.tenants {
		load.start(func() error { return r.alarm.pass(t.run(ctx, stop)) })
	}
	for _, p := range r.pools {
		load.start(func() error { return r.alarm.pass(p.run(ctx, stop)) })
	}
	for i, d := range r.drills {
		// Each begins elsewhere, so that a short round has most stories.
		load.running.Go(func() { d.run(ctx, stop, int(r.seed%1000)+i*len(stories)/len(r.drills)) })
	}
	for i, d := range r.sidelines {
		load.running.Go(func() { d.run(ctx, stop, int(r.seed%1000)+i/2) })
	}
	return r.strikeProcesses(ctx, unharmed)
}

// strikeProcesses first gives each fault of the workers or of NATS a turn alone, in a random order and as far as the
// time goes, and the gateway's a turn beside those. From then on the two kinds overlap.
func (r *round) strikeProcesses(ctx, unharmed context.Context) error {
	term, cancel := context.WithTimeout(unharmed, r.duration)
	defer cancel()
	goOn := func() bool { return term.Err() == nil }
	workers, servers, gateway := r.chosen(r.workerFaults()), r.chosen(r.natsFaults()), r.chosen(r.gatewayFaults())

	var lanes crew
	random := r.newRandom()
	lanes.start(func() error {
		// An outage proves something only once there are machines to lose.
		pause(term, between(random, 5*time.Second, 10*time.Second))
		return r.deal(ctx, random, gateway, goOn)
	})
	err := r.deal(ctx, r.newRandom(), slices.Concat(workers, servers), goOn)
	if err = errors.Join(err, lanes.wait()); err != nil {
		return err
	}
	for _, faults := range [][]fault{slices.Concat(workers, gateway), servers} {
		random := r.newRandom()
		lanes.start(func() error { return r.repeat(ctx, term, random, faults) })
	}
	return lanes.wait()
}

// chosen keeps the faults that -faults names.
func (r *round) chosen(faults ...[]fault) []fault {
	return slices.DeleteFunc(slices.Concat(faults...), func(f fault) bool { return !r.only.MatchString(f.name) })
}

// repeat deals again and again until the term ends. A fault that has begun by then is seen through.
func (r *round) repeat(ctx, term context.Context, random *rand.Rand, faults []fault) (err error) {
	// Rests leave the system time to do work that the next fault can spoil.
	rested := func() bool {
		pause(term, between(random, 0, 8*time.Second))
		return term.Err() == nil
	}
	for err == nil && rested() {
		err = r.deal(ctx, random, faults, rested)
	}
	return err
}

// deal does each fault once, in a random order, for as long as goOn holds.
func (r *round) deal(ctx context.Context, random *rand.Rand, faults []fault, goOn func() bool) error {
	for _, i := range random.Perm(len(faults)) {
		if pause(ctx, between(random, 500*time.Millisecond, 1500*time.Millisecond)); !goOn() {
			break
		}
		if err := r.strike(ctx, random, faults[i]); err != nil {
			return err
		}
	}
	return nil
}

func (r *round) strike(ctx context.Context, random *rand.Rand, f fault) error {
	began := time.Now()
	struck, err := f.do(ctx, random)
	err = errors.Join(err, ctx.Err())
	if r.noteFault(f.name, struck, began, err == nil); err != nil {
		return fmt.Errorf("%s: %w", f.name, err)
	}
	return nil
}
