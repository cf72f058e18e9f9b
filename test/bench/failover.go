package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/internal/broker/embedded"
	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/rigs/storetest"
)

const failoverGroups = 20

// doomedCluster is three servers in processes of their own. All routes of the first, n0, go through proxies.
type doomedCluster struct {
	urls   []string
	first  *proctest.Process
	routes []*storetest.Proxy
}

func (b *bench) failover(ctx context.Context) error {
	for _, fault := range []struct {
		name   string
		strike func(*doomedCluster)
	}{
		{"killed ", func(c *doomedCluster) { c.first.Signal(syscall.SIGKILL) }},
		{"frozen ", func(c *doomedCluster) { c.first.Signal(syscall.SIGSTOP) }},
		{"cut off", func(c *doomedCluster) {
			for _, route := range c.routes {
				route.Sent.Hold()
				route.Received.Hold()
			}
		}},
	} {
		var elections, resumptions []float64
		for range b.rounds {
			elected, resumed, err := b.failOver(ctx, fault.strike)
			if err != nil {
				return fmt.Errorf("%s: %w", strings.TrimSpace(fault.name), err)
			}
			elections, resumptions = append(elections, elected.Seconds()), append(resumptions, resumed.Seconds())
		}
		fmt.Printf("  leader %s  elected after %.1f s; seconds from then until all groups have answered: %s, at worst %.2f\n",
			fault.name, percentile(elections, 50), goal{2, 2}.judge(percentile(resumptions, 50)), percentile(resumptions, 100))
	}
	return nil
}

// failOver strikes the server that leads the records, the requests and the results, and that one of two busy workers
// is connected to. It returns how long the last of those elections took, and how long after it each group had answered.
func (b *bench) failOver(ctx context.Context, strike func(*doomedCluster)) (elected, resumed time.Duration, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	r := &rig{}
	defer r.close()
	cluster, err := r.startDoomedCluster(ctx)
	if err != nil {
		return 0, 0, err
	}
	for _, r.url = range cluster.urls[:2] {
		if _, err := b.launchWorker(ctx, r, failoverGroups); err != nil {
			return 0, 0, err
		}
	}
	streams := []string{r.store.StateStream(), namespace.RequestsStream(), namespace.ResultsStream()}
	for _, stream := range streams {
		if err := r.moveLeader(ctx, stream, "n0"); err != nil {
			return 0, 0, err
		}
	}
	// A trickle has the fault meet calls of every kind.
	go func() {
		for n := 1000; ctx.Err() == nil; n++ {
			_ = r.conn.PublishMsg(request(groupName(n%failoverGroups), n, 0)) // Those that the outage loses do not count.
			time.Sleep(50 * time.Millisecond)
		}
	}()
	time.Sleep(2 * time.Second)
	advisories, err := r.conn.SubscribeSync(server.JSAdvisoryStreamLeaderElectedPre + ".*")
	if err = errors.Join(err, r.conn.Flush()); err != nil {
		return 0, 0, err
	}

	struck := time.Now()
	strike(cluster)
	for waiting := strings.Join(streams, ""); waiting != ""; {
		advisory, err := advisories.NextMsgWithContext(ctx)
		if err != nil {
			return 0, 0, fmt.Errorf("await the elections: %w", err)
		}
		waiting = strings.Replace(waiting, strings.TrimPrefix(advisory.Subject, server.JSAdvisoryStreamLeaderElectedPre+"."), "", 1)
	}
	election := time.Now()
	if err := r.answerEach(ctx); err != nil {
		return 0, 0, err
	}
	return election.Sub(struck), time.Since(election), r.expectNoFailure(ctx)
}

// insist tries until a call succeeds, giving each try some time.
func insist(ctx context.Context, each time.Duration, call func(context.Context) error) (err error) {
	return errors.Join(proctest.Until(ctx, func() bool {
		try, cancel := context.WithTimeout(ctx, each)
		defer cancel()
		err = call(try)
		return err == nil
	}), err)
}

// answerEach adds a node to each group, and waits for the results.
func (r *rig) answerEach(ctx context.Context) error {
	err := insist(ctx, time.Second/4, func(ctx context.Context) error {
		return r.publish(ctx, failoverGroups, func(n int) *nats.Msg { return request(groupName(n), n, 1) })
	})
	for n := 0; n < failoverGroups && err == nil; n++ {
		filter := namespace.ResultFilter(events.Key{Group: groupName(n), Source: events.DefaultSource, ID: fmt.Sprintf("r%09d", n)})
		err = insist(ctx, time.Second/4, func(ctx context.Context) error {
			result, err := jsapi.Get(ctx, r.conn, namespace.ResultsStream(), jsapi.Query{LastFor: filter, Unchecked: true})
			if result == nil {
				return errors.Join(fmt.Errorf("no result on %s", filter), err)
			}
			return nil
		})
	}
	return err
}

func (r *rig) moveLeader(ctx context.Context, stream, to string) error {
	body, err := json.Marshal(server.JSApiLeaderStepdownRequest{Placement: &server.Placement{Preferred: to}})
	if err != nil {
		return err
	}
	return insist(ctx, time.Second, func(ctx context.Context) error {
		info, err := r.store.Info(ctx, stream)
		if err != nil || info.Cluster.Leader == to {
			return err
		}
		_, err = r.conn.RequestWithContext(ctx, r.conn.API("STREAM.LEADER.STEPDOWN."+stream), body)
		return errors.Join(fmt.Errorf("%s is led by %q", stream, info.Cluster.Leader), err)
	})
}

// startDoomedCluster leaves the rig connected to the last server.
func (r *rig) startDoomedCluster(ctx context.Context) (c *doomedCluster, err error) {
	if r.dir, err = os.MkdirTemp("", "scaler-bench-"); err != nil {
		return nil, err
	}
	r.onClose(func() { _ = os.RemoveAll(r.dir) })
	self, err := os.Executable()
	var ports [7]int
	for i := 0; i < len(ports) && err == nil; i++ {
		ports[i], err = embedded.FreePort()
	}
	if err != nil {
		return nil, err
	}
	// The servers announce a port where nothing listens, so that they have no routes but these.
	clientPorts, routePorts, unused := ports[:3], ports[3:6], ports[6]
	c = &doomedCluster{}
	for from := range routePorts {
		var routes []string
		for to, port := range routePorts {
			route := fmt.Sprint("nats://127.0.0.1:", port)
			if (from == 0) != (to == 0) {
				proxy, stop, err := storetest.StartProxy(route)
				if err != nil {
					return nil, err
				}
				r.onClose(stop)
				route, c.routes = proxy.URL, append(c.routes, proxy)
			}
			routes = append(routes, route)
		}
		process, err := proctest.Launch(proctest.Command{Path: self, Dir: r.dir, Args: []string{"-serve", fmt.Sprintf(
			`server_name: n%d, listen: "127.0.0.1:%d", jetstream {store_dir: n%[1]d}, cluster {name: c, listen: "127.0.0.1:%[3]d", advertise: "127.0.0.1:%d", routes: [%s]}`,
			from, clientPorts[from], routePorts[from], unused, strings.Join(routes, ", "))}})
		if err != nil {
			return nil, err
		}
		if r.onClose(process.Kill); from == 0 {
			c.first = process
		}
		r.url = fmt.Sprint("nats://127.0.0.1:", clientPorts[from])
		c.urls = append(c.urls, r.url)
	}
	return c, insist(ctx, jsapi.Timeout, func(ctx context.Context) (err error) {
		if r.conn.Conn == nil {
			if r.conn.Conn, err = r.connect(); err != nil {
				return err
			}
			r.store = store.New(r.conn, namespace)
		}
		_, err = r.store.EnsureStreams(ctx, store.StreamOptions{Replicas: len(c.urls)})
		return err
	})
}

// beServer runs one of those servers.
func beServer(ctx context.Context, config string) error {
	options := &server.Options{NoSigs: true}
	if err := options.ProcessConfigString(config); err != nil {
		return err
	}
	s, err := server.NewServer(options)
	if err != nil {
		return err
	}
	s.Start()
	<-ctx.Done()
	s.Shutdown()
	return nil
}
