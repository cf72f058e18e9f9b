package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/sim"
)

// quietTime lets every group be listed twice, settleTime apart, and act on what it sees.
const quietTime = settleTime + 2*resyncInterval

// round is one run: load and faults, then quiet, then the count.
type round struct {
	programs, released, dir string
	duration                time.Duration
	seed                    uint64
	only                    regexp.Regexp

	stage
	setup
	out               *publisher
	results           *results
	senders           []*sender
	tenants           []*tenant
	drills, sidelines []*drill
	// tuned is on the group that shows which configuration is in force, and moved on the one that a configuration holds.
	tuned, moved *drill
	thaws        thaws
	alarm        alarm
	// spilling gets a value when a pool is between its members, if somebody waits for that.
	spilling chan struct{}
	finds    *finds
	// upgraded is when the last released worker's groups had been taken over, if there was one.
	began, upgraded time.Time
	// sources counts the random sources handed out.
	sources atomic.Uint64

	mu      sync.Mutex
	journal *os.File
	// done counts faults by name.
	done   map[string]int
	spells []spell
}

func (r *round) play(ctx context.Context) (err error) {
	r.began, r.done, r.alarm = time.Now(), map[string]int{}, newAlarm()
	r.keys.alarm = r.alarm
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
	r.gatewayAddress, r.pools, r.spilling = free[0], newPools(r.clouds), make(chan struct{})
	config := r.yaml()
	if r.released != "" {
		config = r.releasedYAML()
	}
	if err := r.writeConfig(config); err != nil {
		return err
	}
	if err := r.open(r.programs, cmp.Or(r.released, r.todaysWorker()), r.dir, r.configFile(), r.gatewayAddress); err != nil {
		return err
	}
	if _, err := r.awaitLeader(ctx, namespace.RequestsStream()); err != nil {
		return err
	}
	if err := r.cast(); err != nil {
		return err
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
	heeding, stopHeeding := context.WithCancel(ctx)
	defer stopHeeding()
	unharmed, playing := r.heed(heeding)
	trouble := r.disturb(playing, unharmed)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	r.say("healed; waiting for quiet")
	var resting crew
	lives := make([]lifeEvidence, len(r.tenants))
	for i, t := range r.tenants {
		resting.start(func() (err error) {
			lives[i], err = t.finish(playing)
			return err
		})
	}
	trouble = errors.Join(trouble, r.awaitQuiet(playing), resting.wait())
	if ctx.Err() == nil && playing.Err() != nil {
		// The other errors are of the waits that it ended.
		trouble = errCutShort
	}
	stopFollowing()
	trouble = errors.Join(trouble, followers.wait(), r.search(ctx))
	all, err := r.gather(ctx, lives)
	if err != nil {
		return errors.Join(trouble, err)
	}
	until := time.Now()
	for _, c := range r.clouds {
		for _, group := range append(c.allGroups(), membersIn(c, r.pools)...) {
			s, err := awaitChronicle(ctx, r.conn, c, group, r.upgraded, until)
			all.Chronicles, trouble = append(all.Chronicles, s), errors.Join(trouble, err)
		}
	}
	return errors.Join(trouble, r.report(all))
}

// cast makes the loads.
func (r *round) cast() error {
	r.out, r.results, r.finds = &publisher{js: r.js}, newResults(r.conn), newFinds(r.js)
	newCaller := func(name string) caller {
		return caller{name: name, out: r.out, results: r.results, random: r.newRandom()}
	}
	for _, c := range r.clouds {
		for _, group := range c.groups() {
			r.senders = append(r.senders, &sender{group: group, cloud: c, out: r.out, results: r.results, random: r.newRandom(), alarm: r.alarm})
		}
		for _, group := range c.jobGroups() {
			r.tenants = append(r.tenants, &tenant{yard: newYard(c.Cloud, group, r.gatewayAddress, r.began, r.newRandom()), out: r.out, results: r.results, random: r.newRandom()})
		}
		newDrill := func(group string, stories []story) *drill {
			return &drill{caller: newCaller(group), cloud: c, stories: stories, thaws: &r.thaws, alarm: r.alarm}
		}
		for _, group := range c.tunedGroups() {
			r.tuned = newDrill(group, nil)
		}
		for _, group := range c.movedGroups() {
			r.moved = newDrill(group, nil)
		}
		for _, group := range c.sidelineGroups() {
			r.sidelines = append(r.sidelines, newDrill(group, sidelines[strings.TrimPrefix(group, c.name)]))
		}
		d := newDrill(c.drillGroups()[0], stories)
		d.rival = newCaller(c.drillGroups()[1])
		r.drills = append(r.drills, d)
	}
	for _, d := range slices.Concat(r.drills, r.sidelines) {
		if err := d.desk.open(r.conn, d.name); err != nil {
			return err
		}
	}
	for _, p := range r.pools {
		p.caller, p.spilling = newCaller(p.name), r.spilling
	}
	return nil
}

func (r *round) allDrills() []*drill {
	return slices.Concat(r.drills, r.sidelines, []*drill{r.tuned, r.moved})
}

func (r *round) newRandom() *rand.Rand {
	return rand.New(rand.NewPCG(r.seed, r.sources.Add(1)))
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
func (r *round) gather(ctx context.Context, lives []lifeEvidence) (all dossier, err error) {
	info, err := r.awaitLeader(ctx, namespace.ResultsStream())
	if err != nil {
		return all, err
	}
	final := newResults(r.conn)
	err = insist(ctx, "read the results", func(ctx context.Context) error {
		if err := final.catchUp(ctx); err != nil || uint64(final.count()) >= info.State.LastSeq {
			return err
		}
		return fmt.Errorf("the stream lacks message %d of %d", final.count()+1, info.State.LastSeq)
	})
	if err != nil {
		return all, err
	}
	resultsOf := func(group string) []events.Result {
		kept := final.of(group)
		for _, seen := range r.results.of(group) {
			same := func(other events.Result) bool { return other.ID == seen.ID && other.Time.Equal(seen.Time) }
			if _, answered := final.get(group, seen.ID); answered && !slices.ContainsFunc(kept, same) {
				kept = append(kept, seen)
			}
		}
		return kept
	}
	for _, s := range r.senders {
		e := s.evidence(final)
		e.Results = resultsOf(s.group)
		all.Groups = append(all.Groups, e)
	}
	for i := range lives {
		lives[i].Results = resultsOf(lives[i].Group)
	}
	for _, p := range r.pools {
		e := p.evidence()
		e.Results = resultsOf(p.name)
		all.Pools = append(all.Pools, e)
	}
	for _, d := range r.allDrills() {
		for _, c := range []caller{d.caller, d.rival} {
			if len(c.sent) > 0 {
				all.Drills = append(all.Drills, evidence{Group: c.name, Sent: c.sent, Results: resultsOf(c.name), History: d.cloud.History(c.name)})
			}
		}
	}
	all.Lives, all.Spells = lives, r.spells
	return all, nil
}
