package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"time"
)

// sever cuts wires for longer than a lease, and than an election takes.
func sever(ctx context.Context, random *rand.Rand, wires ...*wire) {
	defer cut(toss(random), wires...)()
	pause(ctx, between(random, lease+time.Second, 3*lease))
}

// drag slows wires for a while, and says by how much.
func drag(ctx context.Context, random *rand.Rand, most time.Duration, wires ...*wire) string {
	delay := between(random, most/10, most)
	slow(delay, wires...)
	defer slow(0, wires...)
	pause(ctx, pastLease(random))
	return fmt.Sprint("by ", delay.Round(time.Millisecond))
}

func (r *round) cutWorker(ctx context.Context, random *rand.Rand) (string, error) {
	i, err := r.busyWorker(ctx, random)
	if err == nil {
		sever(ctx, random, &r.links[i].up, &r.links[i].down)
	}
	return r.workers[i].name, err
}

// cutWorkerOneWay has a worker's writes land with no answer, or has it hear requests that it cannot act on.
func (r *round) cutWorkerOneWay(ctx context.Context, random *rand.Rand) (string, error) {
	i, err := r.busyWorker(ctx, random)
	if err != nil {
		return "", err
	}
	way, w := "from ", &r.links[i].up
	if toss(random) {
		way, w = "to ", &r.links[i].down
	}
	sever(ctx, random, w)
	return way + r.workers[i].name, nil
}

// slowWorker goes as far as round trips that take a good part of the lease.
func (r *round) slowWorker(ctx context.Context, random *rand.Rand) (string, error) {
	i, err := r.busyWorker(ctx, random)
	if err != nil {
		return "", err
	}
	return r.workers[i].name + ", " + drag(ctx, random, lease/5, &r.links[i].up, &r.links[i].down), nil
}

// routesOf returns the wires from a server, and those to it.
func (r *round) routesOf(i int) (from, to []*wire) {
	for _, j := range othersThan(i) {
		from, to = append(from, &r.routes[i][j]), append(to, &r.routes[j][i])
	}
	return from, to
}

// part cuts a server's routes and no more, so it keeps its clients. The load moves, to go on meanwhile.
func (r *round) part(ctx context.Context, random *rand.Rand, server *program, wires []*wire) (mend func(), err error) {
	mend = cut(toss(random), wires...)
	return mend, insist(ctx, "leave "+server.name, func(context.Context) error {
		switch r.conn.ConnectedServerName() {
		case server.name:
			return cmp.Or(r.conn.ForceReconnect(), errNotYet)
		case "":
			return errNotYet
		}
		return nil
	})
}

// partServer waits for a new leader, which also proves that no route goes round the proxies.
func (r *round) partServer(ctx context.Context, random *rand.Rand) (string, error) {
	i, stream, err := r.leader(ctx, random)
	if err != nil {
		return "", err
	}
	from, to := r.routesOf(i)
	mend, err := r.part(ctx, random, r.servers[i], append(from, to...))
	defer mend()
	err = cmp.Or(err, r.awaitSuccessors(ctx, r.servers[i], stream))
	pause(ctx, between(random, 0, lease))
	return r.servers[i].name + ", leader of " + stream, err
}

func (r *round) partServerOneWay(ctx context.Context, random *rand.Rand) (string, error) {
	i, stream, err := r.leader(ctx, random)
	if err != nil {
		return "", err
	}
	way := "from "
	wires, to := r.routesOf(i)
	if toss(random) {
		way, wires = "to ", to
	}
	sever(ctx, random, wires...)
	return way + r.servers[i].name + ", leader of " + stream, nil
}

// partPair leaves a third server that hears both, so each side has a majority.
func (r *round) partPair(ctx context.Context, random *rand.Rand) (string, error) {
	i, stream, err := r.leader(ctx, random)
	if err != nil {
		return "", err
	}
	j := pick(random, othersThan(i))
	sever(ctx, random, &r.routes[i][j], &r.routes[j][i])
	return fmt.Sprintf("%s, leader of %s, from %s", r.servers[i].name, stream, r.servers[j].name), nil
}

// killBesideParted leaves no majority, and then one that includes a server which has missed writes.
func (r *round) killBesideParted(ctx context.Context, random *rand.Rand) (string, error) {
	i, stream, err := r.leader(ctx, random)
	if err != nil {
		return "", err
	}
	j := pick(random, othersThan(i))
	from, to := r.routesOf(j)
	mend, err := r.part(ctx, random, r.servers[j], append(from, to...))
	pause(ctx, between(random, time.Second, 3*time.Second))
	r.servers[i].kill()
	pause(ctx, between(random, 0, 2*time.Second))
	mend()
	err = cmp.Or(err, r.awaitSuccessors(ctx, r.servers[i], stream), r.servers[i].start())
	return fmt.Sprintf("%s, leader of %s, beside %s", r.servers[i].name, stream, r.servers[j].name), err
}

func (r *round) slowRoutes(ctx context.Context, random *rand.Rand) (string, error) {
	var all []*wire
	for i := range serverCount {
		from, _ := r.routesOf(i)
		all = append(all, from...)
	}
	return drag(ctx, random, 300*time.Millisecond, all...), nil
}
