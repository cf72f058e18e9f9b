// Package observe tests what an operator sees of workers, and how they take a new configuration.
package observe

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/worker"
	"github.com/scaler/scaler/test/rigs/fakecloud"
	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/rigs/storetest"
)

func TestMain(m *testing.M) { proctest.Main(m) }

// A worker that loses its lease drops its groups' series, so those in this process have longLease by default.
// shortLease is for one that is to be killed, or to sample its backlogs, which it does twice a lease.
const shortLease, longLease = 2 * time.Second, 5 * time.Minute

var (
	must       = storetest.Must
	eventually = storetest.Eventually
)

// rig is a NATS server, a fake cloud and a sender.
type rig struct {
	*testing.T
	url    string
	store  *store.Store
	client *client.Client
	cloud  *fakecloud.Cloud
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	server, s := storetest.Start(t)
	c, err := client.New(s.Conn.Conn, client.Options{})
	must(t, err)
	return &rig{T: t, url: server.URL(), store: s, client: c, cloud: fakecloud.New(fakecloud.Named)}
}

// fakeConfig has groups of the fake cloud, each given as name:max.
func fakeConfig(groups ...string) []byte {
	config := "defaults: {pollInterval: 20ms, retry: {initial: 10ms, max: 100ms, attempts: 1000}}\n" +
		"accounts: {cloud: {provider: fake, settleTime: 50ms}}\ngroups:\n"
	for _, group := range groups {
		name, most, _ := strings.Cut(group, ":")
		config += fmt.Sprintf("  %s: {account: cloud, max: %s}\n", name, most)
	}
	return []byte(config)
}

// inProcess is a worker in the test's own process.
type inProcess struct {
	*worker.Worker
	t        *testing.T
	conn     *nats.Conn
	registry *prometheus.Registry
	stop     func()
}

func (r *rig) newWorker(options worker.Options) *inProcess {
	r.Helper()
	w := &inProcess{t: r.T, conn: options.Conn, registry: prometheus.NewPedanticRegistry()}
	if w.conn == nil {
		w.conn = storetest.Connect(r, r.url).Conn.Conn
	}
	options.Conn, options.Metrics, options.Lease = w.conn, w.registry, cmp.Or(options.Lease, longLease)
	options.Drivers = append(options.Drivers, r.cloud.Driver())
	var err error
	w.Worker, err = worker.New(options)
	must(r, err)
	return w
}

func (w *inProcess) run() *inProcess {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = w.Run(ctx) }) // It fails only where a test closes the connection.
	w.stop = func() { cancel(); running.Wait() }
	w.t.Cleanup(w.stop)
	return w
}

func (r *rig) start(options worker.Options) *inProcess {
	r.Helper()
	w := r.newWorker(options).run()
	must(r, w.WaitReady(proctest.Context(r)))
	return w
}

func (r *rig) do(group string, request events.Request) events.Result {
	r.Helper()
	result, err := r.client.Do(proctest.Context(r), group, request)
	must(r, err)
	return result
}

func (r *rig) status(group string) events.Status {
	status, _ := r.client.Status(proctest.Context(r), group) // A group that is not known yet has the zero status.
	return status
}

// samples maps series, spelled as /metrics spells them, to their values.
type samples map[string]float64

func parseSamples(t *testing.T, page string) samples {
	t.Helper()
	found := samples{}
	for line := range strings.Lines(page) {
		if at := strings.LastIndexByte(line, ' '); line[0] != '#' {
			var value float64
			_, err := fmt.Sscan(line[at:], &value)
			must(t, err)
			found[line[:at]] = value
		}
	}
	return found
}

func (s samples) mentions(text string) bool {
	for series := range s {
		if strings.Contains(series, text) {
			return true
		}
	}
	return false
}

func (w *inProcess) scrape() samples {
	w.t.Helper()
	families, err := w.registry.Gather()
	must(w.t, err)
	var page strings.Builder
	for _, family := range families {
		_, err := expfmt.MetricFamilyToText(&page, family)
		must(w.t, err)
	}
	return parseSamples(w.t, page.String())
}

// await waits for series to have values. One that is absent counts as zero.
func (w *inProcess) await(want samples) {
	w.t.Helper()
	var got samples
	err := proctest.Until(proctest.Context(w.t), func() bool {
		got = w.scrape()
		for series, value := range want {
			if got[series] != value {
				return false
			}
		}
		return true
	})
	if err != nil {
		w.t.Fatalf("the metrics never had %v:\n%v", want, got)
	}
}

func (w *inProcess) awaitAbove(series string, least float64) {
	w.t.Helper()
	eventually(w.t, fmt.Sprintf("%s to pass %g", series, least), func() bool { return w.scrape()[series] > least })
}
