package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	costSubject   = "bench.cost"
	tokensSubject = "bench.tokens"
	// cycles is how often each request is sent. Each is followed by a rest, in which its worker finishes with it.
	cycles = 100
	rest   = 130 * time.Millisecond
)

var costed = [...]string{"claim", "renewal", "release"}

// spent is what a worker has used.
type spent struct {
	Bytes                   uint64
	CPU                     time.Duration
	Lists, PeakKiB, Workers int64
}

// beMeasured is a worker in a process of its own, so that the server's work does not count as its own.
func beMeasured(ctx context.Context, url, config string) error {
	r, cloud := &rig{url: url}, &instant{}
	conn, err := r.connect()
	if err != nil {
		return err
	}
	control, err := r.connect()
	if err != nil {
		return err
	}
	if err := r.runWorker(ctx, conn, config, 0, cloud.driver()); err != nil {
		return err
	}
	_, err = control.Subscribe(costSubject, func(m *nats.Msg) {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
		cloud.mu.Lock()
		defer cloud.mu.Unlock()
		reply, _ := json.Marshal(spent{Bytes: conn.Stats().OutBytes, CPU: ownCPU() - cloud.busy, Lists: cloud.lists, PeakKiB: usage.Maxrss})
		_ = m.Respond(reply)
	})
	if err != nil {
		return err
	}
	_, err = control.Subscribe(tokensSubject, func(m *nats.Msg) {
		cloud.mu.Lock()
		defer cloud.mu.Unlock()
		_ = m.Respond([]byte(strings.Join(cloud.tokens, " ")))
	})
	if err == nil {
		<-ctx.Done()
	}
	return err
}

// launchSelf runs this program in another role until the rig is closed, and returns its process id.
func (r *rig) launchSelf(args ...string) (int, error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	process := exec.Command(self, args...)
	process.Stderr = os.Stderr
	if err := process.Start(); err != nil {
		return 0, err
	}
	r.onClose(func() { _, _ = process.Process.Signal(os.Interrupt), process.Wait() })
	return process.Process.Pid, nil
}

func (b *bench) cost(ctx context.Context) error {
	var means [2][len(costed)]spent
	for i, size := range []struct{ nodes, claims int }{{10, 4}, {5000, 2000}} {
		_, err := on(ctx, b.servers[0], func(r *rig) (_ float64, err error) {
			means[i], err = r.costAt(ctx, size.nodes, size.claims)
			return 0, err
		})()
		if err != nil {
			return err
		}
	}
	for i, name := range costed {
		small, large := means[0][i], means[1][i]
		fmt.Printf("  %-8s %d bytes at 10 nodes, %d at 5,000: ratio %s\n", name, small.Bytes, large.Bytes, goal{2, 2}.judge(float64(large.Bytes)/float64(small.Bytes)))
		fmt.Printf("  %-8s %.2f ms of CPU, and %.2f: ratio %s\n", "", milliseconds(small.CPU), milliseconds(large.CPU), goal{3, 3}.judge(float64(large.CPU)/float64(small.CPU)))
	}
	var cycle time.Duration
	for _, mean := range means[1] {
		cycle += mean.CPU
	}
	fmt.Printf("  requests a CPU-second at 5,000 nodes: %s\n", goal{99, 100}.judge(float64(len(costed))/cycle.Seconds()))
	return nil
}

// costAt fills a group but for one claim. Then, again and again, it takes that claim, renews one at random, and releases
// the oldest.
func (r *rig) costAt(ctx context.Context, nodes, claims int) (mean [len(costed)]spent, err error) {
	if _, err := r.launchSelf("-work", r.url); err != nil {
		return mean, err
	}

	group, sent := groupName(0), 0
	about := func(action string, claim int) *nats.Msg {
		sent++
		return claimRequest(group, sent, action, claim)
	}
	err = r.publish(ctx, claims, func(n int) *nats.Msg {
		if n == 0 {
			return request(group, 0, nodes-claims)
		}
		return about("claim", n)
	})
	if err = cmp.Or(err, r.awaitResults(ctx, claims), r.expectNoFailure(ctx), r.quiet(ctx)); err != nil {
		return mean, err
	}
	a, err := r.newAsker(ctx, group)
	if err != nil {
		return mean, err
	}

	var before, total = spent{}, [len(costed)]spent{}
	read := func(into *spent) error {
		time.Sleep(rest)
		reply, err := r.conn.RequestWithContext(ctx, costSubject, nil)
		if err != nil {
			return err
		}
		var now spent
		err = json.Unmarshal(reply.Data, &now)
		into.Bytes, into.CPU, before = into.Bytes+now.Bytes-before.Bytes, into.CPU+now.CPU-before.CPU, now
		return err
	}
	random := rand.New(rand.NewPCG(1, 1))
	for cycle := range 1 + cycles {
		if cycle == 1 {
			// The first list has confirmed the nodes that filled the group, which is their cost.
			total = [len(costed)]spent{}
		}
		oldest := cycle + 1
		for i, message := range []*nats.Msg{about("claim", cycle+claims), about("claim", oldest+random.IntN(claims)), about("release", oldest)} {
			if _, err := a.send(ctx, message); err != nil {
				return mean, err
			}
			if err := read(&total[i]); err != nil {
				return mean, err
			}
		}
	}
	for i := range total {
		mean[i] = spent{Bytes: total[i].Bytes / cycles, CPU: total[i].CPU / cycles}
	}
	return mean, nil
}
