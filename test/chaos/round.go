package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/sim"
)

// quietTime lets every group be listed twice, settleTime apart, and act on what it sees.
const quietTime = settleTime + 2*resyncInterval

// round is one run: load and faults, then quiet, then the count.
type round struct {
	programs, dir string
	duration      time.Duration
	seed          uint64

	stage
	clouds  []cloud
	out     *publisher
	results *results
	senders []*sender
	tenants []*tenant
	pools   []*pool
	// spilling gets a value when a pool is between its members, if somebody waits for that.
	spilling chan struct{}
	finds    *finds
	began    time.Time
	// sources counts the random sources handed out.
	sources uint64

	mu      sync.Mutex
	journal *os.File
	// done counts faults by name.
	done map[string]int
}

func (r *round) play(ctx context.Context) (err error) {
	r.began, r.done = time.Now(), map[string]int{}
	if r.journal, err = os.Create(filepath.Join(r.dir, "faults.log")); err != nil {
		return err
	}
	defer r.journal.Close()
	r.clouds, err = startClouds(sim.All())
	for _, c := range r.clouds {
		defer c.Close()
	}
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.close()) }()
	free, err := freeAddresses(1)
	if err != nil {
		return err
	}
	gateway := free[0]
	r.pools, r.spilling = newPools(r.clouds), make(chan struct{})
	if err := r.open(ctx, r.programs, r.dir, configFor(r.clouds)+jobGroupsFor(r.clouds, gateway)+poolsFor(r.pools), gateway); err != nil {
		return err
	}
	r.out, r.results, r.finds = &publisher{js: r.js}, newResults(r.conn), newFinds(r.js)
	for _, c := range r.clouds {
		for _, group := range c.groups() {
			r.senders = append(r.senders, &sender{group: group, cloud: c, out: r.out, results: r.results, random: r.newRandom()})
		}
		for _, group := range c.jobGroups() {
			r.tenants = append(r.tenants, &tenant{yard: newYard(c.Cloud, group, gateway, r.began, r.newRandom()), out: r.out, results: r.results, random: r.newRandom()})
		}
	}
	for _, p := range r.pools {
		p.out, p.results, p.random, p.spilling = r.out, r.results, r.newRandom(), r.spilling
	}

	following, stopFollowing := context.WithCancel(ctx)
	defer stopFollowing()
	var followers crew
	followers.running.Go(func() { keepUp(following, 200*time.Millisecond, r.results.catchUp) })
	followers.running.Go(func() { keepUp(following, 500*time.Millisecond, r.finds.searchStreams) })
	for _, t := range r.tenants {
		followers.start(func() error { return t.live(following, r.conn) })
	}
	// Trouble in playing the round fails it, but the count still says what that trouble did.
	trouble := r.disturb(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	r.say("healed; waiting for quiet")
	var resting crew
	lives := make([]lifeEvidence, len(r.tenants))
	for i, t := range r.tenants {
		resting.start(func() (err error) {
			lives[i], err = t.finish(ctx)
			return err
		})
	}
	trouble = errors.Join(trouble, r.awaitQuiet(ctx), resting.wait())
	stopFollowing()
	trouble = errors.Join(trouble, followers.wait(), r.search(ctx))
	groups, pools, err := r.gather(ctx, lives)
	if err != nil {
		return errors.Join(trouble, err)
	}
	var chronicles []chronicle
	until := time.Now()
	for _, c := range r.clouds {
		for _, group := range append(c.allGroups(), membersIn(c, r.pools)...) {
			s, err := awaitChronicle(ctx, r.conn, c, group, until)
			chronicles, trouble = append(chronicles, s), errors.Join(trouble, err)
		}
	}
	return errors.Join(trouble, r.report(groups, lives, pools, chronicles))
}

func (r *round) newRandom() *rand.Rand {
	r.sources++
	return rand.New(rand.NewPCG(r.seed, r.sources))
}

// crew runs jobs side by side, and keeps all their errors.
type crew struct {
	running sync.WaitGroup
	mu      sync.Mutex
	err     error
}

func (c *crew) start(job func() error) {
	c.running.Go(func() {
		err := job()
		c.mu.Lock()
		defer c.mu.Unlock()
		c.err = errors.Join(c.err, err)
	})
}

func (c *crew) wait() error {
	c.running.Wait()
	return c.err
}

// disturb runs the load and the faults. Each fault of a worker or of NATS first has a turn alone, and from then on
// the two kinds overlap. The clouds' faults go on throughout. The gateway's have their first turn beside the others,
// and then take turns with the workers'.
func (r *round) disturb(ctx context.Context) error {
	var load, clouds, gateway, processes crew
	stop, end := make(chan struct{}), time.Now().Add(r.duration)
	for _, s := range r.senders {
		load.start(func() error { return s.run(ctx, stop) })
	}
	for _, t := range r.tenants {
		load.start(func() error { return t.run(ctx, stop) })
	}
	for _, p := range r.pools {
		load.start(func() error { return p.run(ctx, stop) })
	}
	calming, calm := context.WithCancel(ctx)
	defer calm()
	for _, c := range r.clouds {
		random := r.newRandom()
		faults := append(c.faults(), c.interruptions(r.tenants)...)
		clouds.start(func() error {
			if err := r.deal(ctx, random, faults, func() bool { return true }); err != nil {
				return err
			}
			return r.repeat(ctx, random, faults, func() bool { return calming.Err() == nil })
		})
	}
	random := r.newRandom()
	gateway.start(func() error {
		// An outage proves something only once there are machines to lose.
		pause(ctx, between(random, 5*time.Second, 10*time.Second))
		return r.deal(ctx, random, r.gatewayFaults(), func() bool { return true })
	})
	err := r.deal(ctx, r.newRandom(), slices.Concat(r.workerFaults(), r.natsFaults()), func() bool { return true })
	if err = errors.Join(err, gateway.wait()); err == nil {
		for _, faults := range [][]fault{slices.Concat(r.workerFaults(), r.gatewayFaults()), r.natsFaults()} {
			random := r.newRandom()
			processes.start(func() error { return r.repeat(ctx, random, faults, func() bool { return time.Now().Before(end) }) })
		}
		err = processes.wait()
	}
	calm()
	err = errors.Join(err, clouds.wait())
	close(stop)
	return errors.Join(err, load.wait())
}

func (r *round) repeat(ctx context.Context, random *rand.Rand, faults []fault, goOn func() bool) (err error) {
	// Rests leave the system time to do work that the next fault can spoil.
	rested := func() bool {
		if goOn() {
			pause(ctx, between(random, 0, 8*time.Second))
		}
		return goOn()
	}
	for err == nil && goOn() {
		err = r.deal(ctx, random, faults, rested)
	}
	return err
}

// deal does each fault once, in a random order, for as long as goOn holds.
func (r *round) deal(ctx context.Context, random *rand.Rand, faults []fault, goOn func() bool) error {
	for _, i := range random.Perm(len(faults)) {
		if !goOn() {
			return nil
		}
		pause(ctx, between(random, 500*time.Millisecond, 1500*time.Millisecond))
		if ctx.Err() != nil {
			return ctx.Err()
		}
		began := time.Now()
		struck, err := faults[i].do(ctx, random)
		if err = errors.Join(err, ctx.Err()); err != nil {
			return fmt.Errorf("%s: %w", faults[i].name, err)
		}
		r.noteFault(faults[i].name, struck, began)
	}
	return nil
}

// awaitQuiet waits until nothing has changed for a while. If all looks right by then, a short while will do.
func (r *round) awaitQuiet(ctx context.Context) error {
	began, lastChange, changes := time.Now(), time.Now(), 0
	for ; ctx.Err() == nil; pause(ctx, 200*time.Millisecond) {
		now, wanted := r.results.count(), quietTime
		for _, s := range r.senders {
			history := s.cloud.History(s.group)
			now += len(history.Made) + len(history.Deleted)
			unanswered := func(entry sent) bool { _, ok := r.results.get(s.group, entry.Request.ID); return !ok }
			if len(s.cloud.Inventory(s.group)) != s.fold.target() || slices.ContainsFunc(s.sent, unanswered) {
				wanted = patience / 2
			}
		}
		switch {
		case time.Since(began) > 3*patience:
			return errors.New("the groups never came to rest")
		case now != changes:
			lastChange, changes = time.Now(), now
		case time.Since(lastChange) > wanted:
			return nil
		}
	}
	return ctx.Err()
}

// search looks for secrets in what is left of the streams, and in the logs.
func (r *round) search(ctx context.Context) error {
	errs := []error{insist(ctx, "search the streams", r.finds.searchStreams)}
	for _, p := range r.scalers() {
		errs = append(errs, r.finds.searchFile(p.log.Name()))
	}
	return errors.Join(errs...)
}

// gather reads the results afresh, for the lives too. One that was seen during the round and has since been replaced
// still counts.
func (r *round) gather(ctx context.Context, lives []lifeEvidence) (groups []evidence, pools []poolEvidence, err error) {
	info, err := r.awaitLeader(ctx, namespace.ResultsStream())
	if err != nil {
		return nil, nil, err
	}
	final := newResults(r.conn)
	err = insist(ctx, "read the results", func(ctx context.Context) error {
		if err := final.catchUp(ctx); err != nil || uint64(final.count()) >= info.State.LastSeq {
			return err
		}
		return fmt.Errorf("the stream lacks message %d of %d", final.count()+1, info.State.LastSeq)
	})
	if err != nil {
		return nil, nil, err
	}
	resultsOf := func(group string) []events.Result {
		all := final.of(group)
		for _, seen := range r.results.of(group) {
			same := func(kept events.Result) bool { return kept.ID == seen.ID && kept.Time.Equal(seen.Time) }
			if _, answered := final.get(group, seen.ID); answered && !slices.ContainsFunc(all, same) {
				all = append(all, seen)
			}
		}
		return all
	}
	for _, s := range r.senders {
		e := s.evidence(final)
		e.Results = resultsOf(s.group)
		groups = append(groups, e)
	}
	for i := range lives {
		lives[i].Results = resultsOf(lives[i].Group)
	}
	for _, p := range r.pools {
		e := p.evidence()
		e.Results = resultsOf(p.name)
		pools = append(pools, e)
	}
	return groups, pools, nil
}
