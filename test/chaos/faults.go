package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// fault does harm, and undoes it before it returns without an error.
type fault struct {
	name string
	// do says what it struck.
	do func(context.Context, *rand.Rand) (string, error)
}

// workerFaults run one at a time, since they share the workers' processes, links and configuration.
func (r *round) workerFaults() []fault {
	return []fault{
		{"worker killed", r.killWorker}, {"worker frozen past its lease", r.freezeWorker},
		{"worker killed while another is frozen", r.killBesideFrozen}, {"workers killed between a pool's members", r.killBetweenMembers},
		{"worker cut off from NATS", r.cutWorker}, {"worker's link cut one way", r.cutWorkerOneWay}, {"worker's link slow", r.slowWorker},
		{"configuration reloaded", r.reload}, {"configuration changed by restarts", r.rollConfig}, {"configuration refused", r.reloadFaulty},
		{"configuration holds a group", r.holdGroup},
	}
}

func (r *round) gatewayFaults() []fault {
	return []fault{{"gateway killed", r.killGateway}, {"gateway frozen past the check-in timeout", r.freezeGateway}}
}

// natsFaults run one at a time too, and each ends with a whole cluster.
func (r *round) natsFaults() []fault {
	faults := []fault{
		{"stream leader killed", r.killLeader}, {"cluster restarted", r.restartCluster}, {"server back with an empty disk", r.wipeServer},
		{"server parted from the others", r.partServer}, {"server parted one way", r.partServerOneWay}, {"server parted from one other", r.partPair},
		{"server killed while another is parted", r.killBesideParted}, {"routes slow", r.slowRoutes},
		{"requests stream full", r.fillRequests}, {"results stream full", r.fillResults},
	}
	for i, f := range faults {
		faults[i].do = func(ctx context.Context, random *rand.Rand) (string, error) {
			struck, err := f.do(ctx, random)
			if err == nil {
				err = r.awaitCluster(ctx)
			}
			return struck, err
		}
	}
	return faults
}

// busyWorker returns the index of the next worker to call a cloud, so that a fault meets work under way.
func (r *round) busyWorker(ctx context.Context, random *rand.Rand) (int, error) {
	var before []int64
	for _, worker := range r.workers {
		before = append(before, worker.calls.Load())
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for order := random.Perm(len(r.workers)); ctx.Err() == nil; pause(ctx, 10*time.Millisecond) {
		for _, i := range order {
			if r.workers[i].calls.Load() > before[i] {
				return i, nil
			}
		}
	}
	return 0, fmt.Errorf("wait for a worker to call a cloud: %w", ctx.Err())
}

func pastLease(random *rand.Rand) time.Duration {
	return lease + between(random, time.Second, 3*time.Second)
}

func (r *round) killWorker(ctx context.Context, random *rand.Rand) (string, error) {
	i, err := r.busyWorker(ctx, random)
	if err != nil {
		return "", err
	}
	r.workers[i].kill()
	pause(ctx, between(random, 0, lease))
	return r.workers[i].name, r.workers[i].start()
}

// killBetweenMembers kills every worker, since the pool and each member may have another.
func (r *round) killBetweenMembers(ctx context.Context, random *rand.Rand) (string, error) {
	select {
	case <-r.spilling:
	case <-time.After(patience):
		return "", fmt.Errorf("wait for a pool to spill: %w", errNotYet)
	case <-ctx.Done():
		return "", ctx.Err()
	}
	delay := between(random, 0, 100*time.Millisecond)
	pause(ctx, delay)
	for _, worker := range r.workers {
		worker.kill()
	}
	return fmt.Sprint(delay.Round(time.Millisecond), " after the first ran out"), startAll(r.workers)
}

// thaws knows when a worker last woke, and so may have sent a call that it had begun long before.
type thaws struct{ last atomic.Int64 }

func (t *thaws) thaw(worker *program) {
	t.last.Store(time.Now().UnixNano())
	worker.process.Thaw()
}

func (t *thaws) since(at time.Time) bool { return t.last.Load() > at.UnixNano() }

// freezeWorker takes any moment. Aimed at the start of a call, it would force the late call that docs/guarantees.md
// leaves out of the promises.
func (r *round) freezeWorker(ctx context.Context, random *rand.Rand) (string, error) {
	i, err := r.busyWorker(ctx, random)
	if err != nil {
		return "", err
	}
	pause(ctx, between(random, 100*time.Millisecond, time.Second))
	r.workers[i].process.Freeze()
	defer r.thaws.thaw(r.workers[i])
	pause(ctx, pastLease(random))
	return r.workers[i].name, nil
}

func (r *round) killBesideFrozen(ctx context.Context, random *rand.Rand) (string, error) {
	frozen := pick(random, r.workers)
	frozen.process.Freeze()
	defer r.thaws.thaw(frozen)
	// The one that is killed has by then taken over some of the frozen one's groups.
	pause(ctx, pastLease(random))
	killed, err := r.killWorker(ctx, random)
	return killed + ", beside " + frozen.name, err
}

func (r *round) killGateway(ctx context.Context, random *rand.Rand) (string, error) {
	r.gateway.kill()
	down := between(random, 0, bootTimeout+2*time.Second)
	pause(ctx, down)
	return fmt.Sprint("for ", down.Round(time.Second)), r.gateway.start()
}

func (r *round) freezeGateway(ctx context.Context, random *rand.Rand) (string, error) {
	r.gateway.process.Freeze()
	defer r.gateway.process.Thaw()
	down := silenceLimit + between(random, time.Second, 4*time.Second)
	pause(ctx, down)
	return fmt.Sprint("for ", down.Round(time.Second)), nil
}

// leader draws a stream, and returns the index of the server that leads it.
func (r *round) leader(ctx context.Context, random *rand.Rand) (i int, stream string, err error) {
	stream = pick(random, streams)
	info, err := r.awaitLeader(ctx, stream)
	if err != nil {
		return 0, "", err
	}
	return slices.IndexFunc(r.servers, func(server *program) bool { return server.name == info.Cluster.Leader }), stream, nil
}

// awaitSuccessors waits until other servers lead these streams.
func (r *round) awaitSuccessors(ctx context.Context, server *program, streams ...string) error {
	for _, stream := range streams {
		_, err := r.awaitStream(ctx, stream, "to have a new leader", func(info *jetstream.StreamInfo) bool { return info.Cluster.Leader != server.name })
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *round) killLeader(ctx context.Context, random *rand.Rand) (string, error) {
	i, stream, err := r.leader(ctx, random)
	if err != nil {
		return "", err
	}
	r.servers[i].kill()
	err = r.awaitSuccessors(ctx, r.servers[i], stream)
	pause(ctx, between(random, 0, 2*time.Second))
	return r.servers[i].name + ", of " + stream, cmp.Or(err, r.servers[i].start())
}

// wipeServer lets the others elect their leaders first. A vote from an empty disk could lose an acknowledged write,
// which docs/guarantees.md leaves out of the promises.
func (r *round) wipeServer(ctx context.Context, random *rand.Rand) (string, error) {
	i, _, err := r.leader(ctx, random)
	if err != nil {
		return "", err
	}
	server := r.servers[i]
	server.kill()
	return server.name, cmp.Or(r.awaitSuccessors(ctx, server, streams...), os.RemoveAll(filepath.Join(r.dir, server.name)), server.start())
}

func (r *round) restartCluster(ctx context.Context, random *rand.Rand) (string, error) {
	for _, server := range r.servers {
		server.kill()
	}
	pause(ctx, between(random, 0, 2*time.Second))
	return "with SIGKILL", startAll(r.servers)
}

func (r *round) fillRequests(ctx context.Context, random *rand.Rand) (string, error) {
	refusals := r.out.refusals.Load()
	return r.fill(ctx, random, namespace.RequestsStream(), func(int64) bool { return r.out.refusals.Load() > refusals })
}

func (r *round) fillResults(ctx context.Context, random *rand.Rand) (string, error) {
	return r.fill(ctx, random, namespace.ResultsStream(), func(limit int64) bool { return int64(r.results.count()) >= limit })
}

// fill gives a stream a limit, leaves it full for a while, and lifts the limit. The stream may have passed the limit
// by the time that it is set, for which the server that go.mod names deletes nothing.
func (r *round) fill(ctx context.Context, random *rand.Rand, stream string, full func(limit int64) bool) (string, error) {
	info, err := r.awaitLeader(ctx, stream)
	if err != nil {
		return "", err
	}
	limit := int64(info.State.Msgs) + 10
	if err = r.setLimit(ctx, info.Config, limit); err == nil {
		err = await(ctx, stream+" to be full", func() bool { return full(limit) })
		pause(ctx, between(random, 2*time.Second, 4*time.Second))
	}
	return fmt.Sprint("at ", limit, " messages"), cmp.Or(r.setLimit(ctx, info.Config, -1), err)
}

func (r *round) setLimit(ctx context.Context, config jetstream.StreamConfig, messages int64) error {
	config.MaxMsgs = messages
	return insist(ctx, "set the limit of "+config.Name, func(ctx context.Context) error {
		_, err := r.js.UpdateStream(ctx, config)
		return err
	})
}
