package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// fault does harm, and undoes it before it returns without an error.
type fault struct {
	name string
	// do says what it struck.
	do func(context.Context, *rand.Rand) (string, error)
}

func (r *round) workerFaults() []fault {
	return []fault{
		{"worker killed", r.killWorker}, {"worker frozen past its lease", r.freezeWorker}, {"worker cut off from NATS", r.cutWorker},
		{"workers killed between a pool's members", r.killBetweenMembers},
	}
}

func (r *round) gatewayFaults() []fault {
	return []fault{{"gateway killed", r.killGateway}, {"gateway frozen past the check-in timeout", r.freezeGateway}}
}

func (r *round) natsFaults() []fault {
	return []fault{
		{"stream leader killed", r.killLeader}, {"cluster restarted", r.restartCluster},
		{"requests stream full", r.fillRequests}, {"results stream full", r.fillResults},
	}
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

// freezeWorker takes any moment. Aimed at the start of a call, it would force the late call that docs/guarantees.md
// leaves out of the promises.
func (r *round) freezeWorker(ctx context.Context, random *rand.Rand) (string, error) {
	i, err := r.busyWorker(ctx, random)
	if err != nil {
		return "", err
	}
	pause(ctx, between(random, 100*time.Millisecond, time.Second))
	r.workers[i].process.Freeze()
	defer r.workers[i].process.Thaw()
	pause(ctx, pastLease(random))
	return r.workers[i].name, nil
}

func (r *round) cutWorker(ctx context.Context, random *rand.Rand) (string, error) {
	i, err := r.busyWorker(ctx, random)
	if err != nil {
		return "", err
	}
	r.links[i].cut()
	defer r.links[i].mend(random.IntN(2) == 0)
	pause(ctx, pastLease(random))
	return r.workers[i].name, nil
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

func (r *round) killLeader(ctx context.Context, random *rand.Rand) (string, error) {
	stream := pick(random, streams)
	info, err := r.awaitLeader(ctx, stream)
	if err != nil {
		return "", err
	}
	leader := r.servers[slices.IndexFunc(r.servers, func(server *program) bool { return server.name == info.Cluster.Leader })]
	leader.kill()
	_, err = r.awaitStream(ctx, stream, "to have a new leader", func(info *jetstream.StreamInfo) bool { return info.Cluster.Leader != leader.name })
	pause(ctx, between(random, 0, 2*time.Second))
	if err = cmp.Or(leader.start(), err); err != nil {
		return "", err
	}
	return leader.name + ", of " + stream, r.awaitCluster(ctx)
}

func (r *round) restartCluster(ctx context.Context, random *rand.Rand) (string, error) {
	for _, server := range r.servers {
		server.kill()
	}
	pause(ctx, between(random, 0, 2*time.Second))
	if err := startAll(r.servers); err != nil {
		return "", err
	}
	return "with SIGKILL", r.awaitCluster(ctx)
}

func (r *round) fillRequests(ctx context.Context, random *rand.Rand) (string, error) {
	refusals := r.out.refusals.Load()
	// A publish that timed out may yet land, one for each sender, tenant and pool.
	room := func(info *jetstream.StreamInfo) int64 {
		return int64(info.State.Msgs) + int64(len(r.senders)+len(r.tenants)+len(r.pools))
	}
	return r.fill(ctx, random, namespace.RequestsStream(), room, func() error {
		return await(ctx, "a publish to be refused", func() bool { return r.out.refusals.Load() > refusals })
	})
}

func (r *round) fillResults(ctx context.Context, random *rand.Rand) (string, error) {
	stream, limit := namespace.ResultsStream(), int64(0)
	room := func(*jetstream.StreamInfo) int64 {
		limit = r.out.begun.Load()
		return limit
	}
	return r.fill(ctx, random, stream, room, func() error {
		return await(ctx, "the results to reach their limit", func() bool { return int64(r.results.count()) >= limit })
	})
}

// fill gives a stream a limit, leaves it full for a while, and lifts the limit. A limit below what the stream holds
// would delete messages, so publishing stands still until the limit is set.
func (r *round) fill(ctx context.Context, random *rand.Rand, stream string, room func(*jetstream.StreamInfo) int64, awaitFull func() error) (string, error) {
	r.out.gate.Lock()
	info, err := r.awaitLeader(ctx, stream)
	if err != nil {
		r.out.gate.Unlock()
		return "", err
	}
	limit := room(info)
	err = r.setLimit(ctx, info.Config, limit)
	r.out.gate.Unlock()
	if err == nil {
		err = awaitFull()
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
