package cloud

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/config/drivers"
	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/scalertest"
	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/rigs/sim"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

const (
	namespace = events.DefaultNamespace
	// completed stands for no failure where a reason is expected.
	completed events.Reason = ""
	// web is the group of a test that has only one.
	web = "web"
	// shortLease is for workers that are to be killed. The others never lose theirs on a slow machine.
	shortLease, longLease = 2 * time.Second, 5 * time.Minute
)

// ampleBudget holds no test up.
var ampleBudget = providers.RateLimit{PerSecond: 2000, Burst: 2000}

// settings are what a test changes in the configuration. Zero values stand for quick defaults.
type settings struct {
	lease, settleTime, poll, resync time.Duration
	budget                          providers.RateLimit
	attempts                        int
	// defaults are further "key: value" entries for all groups.
	defaults []string
}

// world is a broker, the clouds that a test starts, and the configuration that names them.
type world struct {
	settings
	t         *testing.T
	simulator sim.Simulator
	// cloud is the simulator of a test that has only one.
	cloud            simkit.Cloud
	accounts, groups []string
	env              *scalertest.Env
	patience         time.Duration
}

// onEachCloud runs a test once for each simulator, in a world where nothing has started yet.
func onEachCloud(t *testing.T, s settings, test func(*world)) {
	onClouds(t, sim.All(), s, test)
}

// simulators picks some by name.
func simulators(names ...string) []sim.Simulator {
	return slices.DeleteFunc(sim.All(), func(simulator sim.Simulator) bool { return !slices.Contains(names, simulator.Name) })
}

func onClouds(t *testing.T, simulators []sim.Simulator, s settings, test func(*world)) {
	t.Parallel()
	if len(simulators) == 0 {
		t.Fatal("no simulator suits this test")
	}
	s.lease, s.settleTime = cmp.Or(s.lease, longLease), cmp.Or(s.settleTime, 200*time.Millisecond)
	s.poll, s.resync = cmp.Or(s.poll, 50*time.Millisecond), cmp.Or(s.resync, 150*time.Millisecond)
	s.budget, s.attempts = cmp.Or(s.budget, ampleBudget), cmp.Or(s.attempts, 4)
	for _, simulator := range simulators {
		t.Run(simulator.Name, func(t *testing.T) {
			t.Parallel()
			test(&world{settings: s, t: t, simulator: simulator, patience: proctest.Patience})
		})
	}
}

func (w *world) must(err error) {
	w.t.Helper()
	proctest.Must(w.t, err)
}

// addAccount starts a simulator with these groups, and configures it as an account.
func (w *world) addAccount(name string, groups ...string) simkit.Cloud {
	w.t.Helper()
	cloud, err := w.simulator.Start()
	w.must(err)
	w.t.Cleanup(cloud.Close)
	w.accounts = append(w.accounts, name+": "+simkit.AccountYAML(cloud, w.accountKeys()...))
	for _, group := range groups {
		cloud.AddGroup(group)
		w.configureGroup(group, name, simkit.SpecYAML(cloud, group))
	}
	return cloud
}

func (w *world) accountKeys() []string {
	return []string{
		"settleTime: " + w.settleTime.String(),
		fmt.Sprintf("rateLimit: {perSecond: %v, burst: %d}", w.budget.PerSecond, w.budget.Burst),
	}
}

func (w *world) configureGroup(name, account, spec string) {
	w.groups = append(w.groups, fmt.Sprintf("%s: {account: %s, spec: %s}", name, account, spec))
}

func (w *world) config() string {
	defaults := append([]string{
		"max: 1000", "drain: {via: none}", "pollInterval: " + w.poll.String(), "resyncInterval: " + w.resync.String(),
		fmt.Sprintf("retry: {initial: 20ms, max: 100ms, attempts: %d}", w.attempts),
	}, w.defaults...)
	const entry = "\n  "
	return "defaults:" + entry + strings.Join(defaults, entry) + "\naccounts:" + entry + strings.Join(w.accounts, entry) +
		"\ngroups:" + entry + strings.Join(w.groups, entry) + "\n"
}

// open starts the world's only cloud, with these groups, and the broker.
func (w *world) open(groups ...string) {
	w.t.Helper()
	w.cloud = w.addAccount("main", groups...)
	w.startBroker()
}

// startBroker fixes the configuration. No worker runs yet.
func (w *world) startBroker() {
	w.t.Helper()
	w.env = scalertest.Start(w.t, scalertest.Options{Config: w.config(), Workers: -1, Drivers: drivers.All(), Lease: w.lease})
	_, err := store.New(jsapi.Conn{Conn: w.env.Conn}, namespace).EnsureStreams(w.t.Context(), store.StreamOptions{})
	w.must(err)
}

func (w *world) context() context.Context {
	ctx, cancel := context.WithTimeout(w.t.Context(), w.patience)
	w.t.Cleanup(cancel)
	return ctx
}

func (w *world) until(what string, holds func() bool) {
	w.t.Helper()
	if proctest.Until(w.context(), holds) != nil {
		w.t.Fatalf("waited in vain for %s", what)
	}
}

func struck(fault *simkit.Injection) bool { return isClosed(fault.Reached()) }

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

func add(id string, count int) string {
	return fmt.Sprintf(`{"id":%q,"action":"add","count":%d}`, id, count)
}

func set(id string, size int) string {
	return fmt.Sprintf(`{"id":%q,"action":"set","size":%d}`, id, size)
}

func claim(id string, count int) string {
	return fmt.Sprintf(`{"id":%q,"action":"claim","name":"job","count":%d}`, id, count)
}

func release(id string, _ int) string {
	return fmt.Sprintf(`{"id":%q,"action":"release","name":"job"}`, id)
}

func remove(id, node string) string {
	return fmt.Sprintf(`{"id":%q,"action":"remove","nodes":[%q]}`, id, node)
}

// adds are requests for one node each.
func adds(count int) (bodies []string) {
	for i := range count {
		bodies = append(bodies, add(fmt.Sprint("add-", i), 1))
	}
	return bodies
}

func numbered(prefix string, count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprint(prefix, i))
	}
	return names
}

// publish stores bodies as they are, in one burst.
func (w *world) publish(group string, bodies ...string) {
	w.t.Helper()
	messages := make([]*nats.Msg, len(bodies))
	for i, body := range bodies {
		messages[i] = &nats.Msg{Subject: namespace.RequestSubject(group, ""), Data: []byte(body)}
	}
	for _, ack := range jsapi.PublishAll(w.context(), jsapi.Conn{Conn: w.env.Conn}, messages) {
		w.must(ack.Err)
	}
}

// await waits for a result, which must have the given reason.
func (w *world) await(group, id string, want events.Reason) events.Result {
	w.t.Helper()
	result, err := w.env.Client.Wait(w.context(), client.Receipt{Group: group, Source: events.DefaultSource, ID: id})
	if err != nil {
		w.t.Fatalf("no result for %s of %s: %v", id, group, err)
	}
	w.expectReason(result, want)
	return result
}

// do publishes the request that build makes, and awaits it.
func (w *world) do(group string, build func(string, int) string, id string, number int, want events.Reason) events.Result {
	w.t.Helper()
	w.publish(group, build(id, number))
	return w.await(group, id, want)
}

func (w *world) stored(stream string) uint64 {
	w.t.Helper()
	info, err := store.New(jsapi.Conn{Conn: w.env.Conn}, namespace).Info(w.context(), stream)
	w.must(err)
	return info.State.LastSeq
}

func readAll[T any](w *world, stream string, decode func([]byte) (T, error)) (all []T) {
	w.t.Helper()
	queries := make([]jsapi.Query, w.stored(stream))
	for i := range queries {
		queries[i].Sequence = uint64(i + 1)
	}
	for chunk := range slices.Chunk(queries, 100) {
		messages, err := jsapi.GetAll(w.context(), jsapi.Conn{Conn: w.env.Conn}, stream, chunk)
		w.must(err)
		for _, message := range messages {
			value, err := decode(message.Data)
			w.must(err)
			all = append(all, value)
		}
	}
	return all
}

func (w *world) awaitResultCount(count int) {
	w.t.Helper()
	w.until(fmt.Sprint(count, " results"), func() bool { return w.stored(namespace.ResultsStream()) >= uint64(count) })
}

// awaitResults returns the results once there are count of them, each of another request, and no more.
func (w *world) awaitResults(count int) []events.Result {
	w.t.Helper()
	w.awaitResultCount(count)
	results := readAll(w, namespace.ResultsStream(), events.DecodeResult)
	answered := map[events.Key]bool{}
	for _, result := range results {
		answered[events.NewKey(result.Group, result.Source, result.ID)] = true
	}
	equal(w, "results", len(results), count)
	equal(w, "requests answered", len(answered), count)
	return results
}

// settle waits until a worker has acted on lists that span settleTime, which gives it the chance to do wrong.
func (w *world) settle() {
	w.t.Helper()
	from := time.Now()
	w.until("further lists", func() bool {
		lists := slices.DeleteFunc(w.cloud.Calls(), func(call simkit.Call) bool {
			return call.Kind != simkit.FirstPage || call.At.Before(from)
		})
		return len(lists) > 2 && lists[len(lists)-2].At.Sub(lists[0].At) > w.settleTime
	})
}

func (w *world) status() events.Status {
	w.t.Helper()
	status, err := w.env.Client.Status(w.context(), web)
	w.must(err)
	return status
}

// awaitSize waits until the cloud has so many machines, and the worker has the same ones ready and no others.
func (w *world) awaitSize(size int) {
	w.t.Helper()
	w.until(fmt.Sprint(size, " ready machines"), func() bool {
		status, machines := w.status(), w.cloud.Inventory(web)
		return len(machines) == size && status.Ready == size && len(status.Nodes) == size &&
			!slices.ContainsFunc(status.Nodes, func(n events.NodeStatus) bool { return !slices.Contains(machines, n.ID) })
	})
}

// expectSettled checks how many machines web has, and how many it has ever had, once it has settled.
func (w *world) expectSettled(size, made int) {
	w.t.Helper()
	w.settle()
	equal(w, "machines", len(w.cloud.Inventory(web)), size)
	equal(w, "machines ever made", len(w.cloud.History(web).Made), made)
}

// expectTarget checks web's target, as a request that changes nothing reports it.
func (w *world) expectTarget(want int) {
	w.t.Helper()
	equal(w, "the target", w.do(web, add, fmt.Sprint("probe-", time.Now().UnixNano()), 0, completed).TargetAfter, want)
}

func (w *world) expectNoDrift() {
	w.t.Helper()
	for _, event := range readAll(w, namespace.EventsStream(), events.DecodeEvent) {
		if event.Kind == events.Drift {
			w.t.Errorf("drift in %s: %s", event.Group, event.Message)
		}
	}
}

func (w *world) expectReason(result events.Result, want events.Reason) {
	w.t.Helper()
	if result.Reason != want || (result.Outcome == events.Completed) != (want == completed) {
		w.t.Fatalf("%s of %s %s with reason %q (%s), want reason %q", result.ID, result.Group, result.Outcome, result.Reason, result.Message, want)
	}
}

func (w *world) expectIDs(what string, got, want []string) {
	w.t.Helper()
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		w.t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func equal[T comparable](w *world, what string, got, want T) {
	w.t.Helper()
	if got != want {
		w.t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func ids(nodes []events.Node) (list []string) {
	for _, node := range nodes {
		list = append(list, node.ID)
	}
	return list
}

func driverOf(t *testing.T, cloud simkit.Cloud) providers.Driver {
	t.Helper()
	for _, driver := range drivers.All() {
		if driver.Name == cloud.Provider() {
			return driver
		}
	}
	t.Fatalf("%s is not among the built-in drivers", cloud.Provider())
	return providers.Driver{}
}
