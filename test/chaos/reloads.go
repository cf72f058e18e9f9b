package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

func (r *round) configFile() string { return filepath.Join(r.dir, "scaler.yaml") }

func (r *round) todaysWorker() string { return filepath.Join(r.programs, "scaler-worker") }

// writeConfig never shows half a file to a worker that is starting.
func (r *round) writeConfig(text string) error {
	draft := r.configFile() + ".new"
	return cmp.Or(os.WriteFile(draft, []byte(text), 0o600), os.Rename(draft, r.configFile()))
}

// configure hands the workers a file one at a time, and then checks that the round's edition is in force.
func (r *round) configure(ctx context.Context, random *rand.Rand, text string, tell func(*program) error) (string, error) {
	// A worker that has yet to read the file would exit if that is faulty.
	for _, worker := range r.workers {
		if err := worker.awaitStart(ctx); err != nil {
			return "", err
		}
	}
	if err := r.writeConfig(text); err != nil {
		return "", err
	}
	for _, i := range random.Perm(len(r.workers)) {
		if err := tell(r.workers[i]); err != nil {
			return "", err
		}
		pause(ctx, between(random, 0, 1500*time.Millisecond))
	}
	r.tuned.play(ctx, story{"configuration in force", func(t take) { t.inForce(r.setup) }})
	return fmt.Sprint("edition ", r.edition), nil
}

// inForce waits until the tuned group has its min, and all its machines have the user data.
func (t take) inForce(s setup) {
	t.await(fmt.Sprint("the min of edition ", s.edition), func() bool {
		return t.do(events.Request{Action: events.Set, Clamp: true}).TargetAfter == s.tunedMin()
	})
	outdated := func(id string) bool { return t.cloud.Cloud.(simkit.Carrier).UserData(id) != s.tunedUserData() }
	t.await(fmt.Sprint("the machines of edition ", s.edition), func() bool {
		now := t.inventory()
		return len(now) == s.tunedMin() && !slices.ContainsFunc(now, outdated)
	})
}

func (r *round) reload(ctx context.Context, random *rand.Rand) (string, error) {
	r.edition++
	return r.hangUp(ctx, random)
}

func (r *round) hangUp(ctx context.Context, random *rand.Rand) (string, error) {
	return r.configure(ctx, random, r.yaml(), func(worker *program) error { return worker.hangUp(ctx, "configuration reloaded") })
}

// holdGroup renames the account of a group that has a claim. Nothing may change in the cloud until that has ended.
func (r *round) holdGroup(ctx context.Context, random *rand.Rand) (string, error) {
	scaler, err := client.New(r.conn, client.Options{})
	if err != nil {
		return "", err
	}
	r.moved.play(ctx, story{"held group", func(t take) {
		claimed := idsOf(t.do(claimOf("job", 1)).Nodes)
		t.settle(claimed)
		r.renamed = !r.renamed
		_, err := r.hangUp(ctx, random)
		t.must(err)
		t.must(insist(ctx, "wait for the hold", func(ctx context.Context) error {
			status, err := scaler.Status(ctx, t.name)
			if err == nil && !status.Held {
				return errNotYet
			}
			return err
		}))
		id := t.start(events.Request{Action: events.Add, Count: 2})
		t.linger()
		t.has(claimed)
		t.stillOpen(id)
		t.do(releaseOf("job"))
		t.settle(idsOf(t.end(id).Added))
		t.clear(2)
		t.settle(nil)
	}})
	return r.moved.name, nil
}

func (r *round) rollConfig(ctx context.Context, random *rand.Rand) (string, error) {
	r.edition++
	return r.configure(ctx, random, r.yaml(), func(worker *program) error { return worker.restart(ctx) })
}

// reloadFaulty offers the next edition with a fault in it, so that none of it may apply.
func (r *round) reloadFaulty(ctx context.Context, random *rand.Rand) (string, error) {
	next := r.setup
	next.edition++
	struck, err := r.configure(ctx, random, next.yaml()+"gruops: {}\n", func(worker *program) error { return worker.hangUp(ctx, "reload refused") })
	return struck, cmp.Or(err, r.writeConfig(r.yaml()))
}

// upgrade replaces the released workers one at a time, one of them after a crash, and then adds all that is new by a reload.
func (r *round) upgrade(ctx context.Context, random *rand.Rand) (string, error) {
	if _, err := r.busyWorker(ctx, random); err != nil {
		return "", err
	}
	crashes := pick(random, r.workers)
	for _, worker := range r.workers {
		pause(ctx, between(random, lease, 2*lease))
		worker.command.Path = r.todaysWorker()
		if worker == crashes {
			worker.kill()
		} else if err := worker.restart(ctx); err != nil {
			return "", err
		}
		if err := worker.start(); err != nil {
			return "", err
		}
	}
	// A result that is made from here on shows that its group has been taken over.
	since := time.Now()
	for _, c := range r.clouds {
		for _, group := range c.groups() {
			err := await(ctx, "today's workers to serve "+group, func() bool {
				return !c.released() || slices.ContainsFunc(r.results.of(group), func(result events.Result) bool { return result.Time.After(since) })
			})
			if err != nil {
				return "", err
			}
		}
	}
	r.upgraded = time.Now()
	_, err := r.reload(ctx, random)
	return crashes.name + " was killed", err
}
