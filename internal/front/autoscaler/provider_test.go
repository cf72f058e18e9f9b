package autoscaler

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	corev1 "k8s.io/api/core/v1"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/front/autoscaler/pb"
	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/scalertest"
	"github.com/scaler/scaler/test/rigs/fakecloud"
	"github.com/scaler/scaler/test/rigs/statustest"
)

func TestWhichGroupsAreOffered(t *testing.T) {
	t.Parallel()
	cloud := fakecloud.New(fakecloud.Named)
	cloud.SetBounds("k8s-bounded", providers.Bounds{Max: 4})
	cloud.Add("ci", 1)
	r := startRig(t, cloud, `
  pool: {max: 3, sources: {"prod cluster": {}}}
  ci: {max: 5}
  k8s-bounded: {max: 9}
  k8s-closed: {max: 5, sources: {web: {}}}
  k8s-grow-only: {max: 5, sources: {"prod cluster": {actions: [add]}}}
pools: {k8s-spill: {groups: [pool, ci]}}
`, Options{Source: "prod cluster", Groups: []string{"k8s-*", " pool"}})

	// A group that has left the configuration keeps its record.
	statustest.Put(t, r.mirror().store, statustest.Idle("k8s-old", 0))

	reply, err := r.ca.NodeGroups(t.Context(), empty)
	must(t, err)
	var got []string
	for _, g := range reply.GetGroups() {
		got = append(got, fmt.Sprint(g.GetId(), ":", g.GetMaxSize()))
	}
	if want := []string{"k8s-bounded:4", "pool:3"}; !slices.Equal(got, want) {
		t.Errorf("offered are %v, want %v", got, want)
	}
	if got := r.groupOf(cloud.Machines("ci")[0].ProviderID); got.GetId() != "" {
		t.Errorf("a node of a group that is not chosen is in %v", got)
	}
	_, err = r.ca.NodeGroupIncreaseSize(t.Context(), &pb.Resize{Id: "ci", Delta: 1})
	expectCode(t, err, codes.NotFound)

	must(t, r.increase(2))
	r.expectTarget(2)
	r.untilStatus("the source's nodes come", func(s events.Status) bool { return s.Ready == 2 })
	r.expectTarget(2)
}

func TestTemplatesAndGPUs(t *testing.T) {
	t.Parallel()
	const label = "example.com/accelerator"
	cloud := fakecloud.New(fakecloud.Named)
	cloud.SetTemplate(providers.Template{InstanceType: "big", MilliCPU: 8000, MemoryBytes: 1 << 30, GPU: 2, Labels: map[string]string{label: "V100"},
		Resources: map[string]string{"ephemeral-storage": "80Gi", "example.com/fpga": "1"}})
	r := startRig(t, cloud, `
  pool:
    max: 3
    spec: {instanceType: big}
    template: {memory: 15Gi, labels: {kubernetes.io/arch: arm64, model: old}, taints: ["team=ml:NoSchedule"],
      resources: {example.com/fpga: 2, hugepages-2Mi: 1 GiB}}
  other: {max: 3, template: {gpu: 1, labels: {example.com/accelerator: T4}}}
`, Options{})

	var reply *pb.Template
	r.until("the provider has told its template", func() bool {
		r.refresh()
		reply, _ = r.ca.NodeGroupTemplateNodeInfo(t.Context(), &pb.GroupQuery{Id: pool})
		return reply != nil
	})
	var node corev1.Node
	must(t, node.Unmarshal(reply.GetNodeBytes()))
	has := node.Status.Allocatable
	gpus, fpgas, pages := has[gpuResource], has["example.com/fpga"], has["hugepages-2Mi"]
	if got := fmt.Sprint(has.Cpu(), has.Memory(), has.Pods(), &gpus, has.StorageEphemeral(), &fpgas, &pages); got != "8 15Gi 110 2 80Gi 2 1Gi" ||
		!bytes.Equal(reply.GetNodeInfo(), reply.GetNodeBytes()) {
		t.Errorf("the node has %s", got)
	}
	if node.Labels[corev1.LabelArchStable] != "arm64" || node.Labels[corev1.LabelInstanceTypeStable] != "big" || node.Labels[label] != "V100" ||
		!slices.Equal(node.Spec.Taints, []corev1.Taint{{Key: "team", Value: "ml", Effect: corev1.TaintEffectNoSchedule}}) {
		t.Errorf("the node has %v and %v", node.Labels, node.Spec.Taints)
	}

	for gateway, want := range map[pb.CloudProviderClient]string{r.ca: label + "[T4 V100]", r.addGateway(Options{GPULabel: "model"}): "model[old]"} {
		label, err := gateway.GPULabel(t.Context(), empty)
		must(t, err)
		types, err := gateway.GetAvailableGPUTypes(t.Context(), empty)
		must(t, err)
		if got := fmt.Sprint(label.GetLabel(), slices.Sorted(maps.Keys(types.GetTypes()))); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}

	_, sizeless := r.ca.NodeGroupTemplateNodeInfo(t.Context(), &pb.GroupQuery{Id: "other"})
	_, options := r.ca.NodeGroupGetOptions(t.Context(), &pb.GroupQuery{Id: pool})
	_, nodePrice := r.ca.PricingNodePrice(t.Context(), &pb.NodeQuery{})
	_, podPrice := r.ca.PricingPodPrice(t.Context(), empty)
	for _, err := range []error{sizeless, options, nodePrice, podPrice} {
		expectCode(t, err, codes.Unimplemented)
	}
	_, err := r.ca.Cleanup(t.Context(), empty)
	must(t, err)
}

func TestTemplateFollowsTheCloudButOutlastsAFailedLookUp(t *testing.T) {
	t.Parallel()
	cloud := fakecloud.New(fakecloud.Named)
	r := startRig(t, cloud, "  pool: {max: 3, spec: {instanceType: small}}", Options{})
	worker := r.Workers[0]
	cpusWith := func(told providers.Template) string {
		worker.Stop()
		cloud.SetTemplate(told)
		worker = r.StartWorker()
		r.until("the record has the template", func() bool {
			// What the provider could not read is in a private member.
			stored, err := status.Fetch(t.Context(), r.mirror().store, pool, nil, status.Settings)
			return err == nil && bytes.Contains(stored.Rows(status.Settings)[1], []byte(told.Faults[0]))
		})
		r.refresh()
		reply, err := r.ca.NodeGroupTemplateNodeInfo(t.Context(), &pb.GroupQuery{Id: pool})
		must(t, err)
		var node corev1.Node
		must(t, node.Unmarshal(reply.GetNodeBytes()))
		return node.Status.Capacity.Cpu().String()
	}
	got := []string{
		cpusWith(providers.Template{InstanceType: "small", MilliCPU: 2000, MemoryBytes: 1 << 30, Faults: []string{"a tag is wrong"}}),
		cpusWith(providers.Template{InstanceType: "small", MilliCPU: 4000, MemoryBytes: 1 << 30, Faults: []string{"another tag is wrong"}}),
		cpusWith(providers.Template{InstanceType: "small", Faults: []string{"a look-up failed"}}),
	}
	if !slices.Equal(got, []string{"2", "4", "4"}) {
		t.Errorf("the template had %v CPUs in turn", got)
	}
}

// storeGroups writes the records of so many idle groups of three nodes, with no worker to change them.
func storeGroups(t testing.TB, count int) (*scalertest.Env, *store.Store) {
	env := scalertest.Start(t, scalertest.Options{Workers: -1})
	s := store.New(jsapi.Conn{Conn: env.Conn}, events.DefaultNamespace)
	_, err := s.EnsureStreams(t.Context(), store.StreamOptions{})
	must(t, err)
	groups := make([]*status.Group, count)
	for i := range groups {
		groups[i] = statustest.Idle(fmt.Sprint("g", i), 3)
		for n := range groups[i].Nodes {
			groups[i].Nodes[n].ID = fmt.Sprint(i, "-", n)
		}
	}
	statustest.Put(t, s, groups...)
	return env, s
}

func TestRefreshReadsOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	env, s := storeGroups(t, 300)
	m := (&rig{Env: env}).mirror()
	refresh := func() uint64 {
		before := env.Conn.Stats().OutMsgs
		must(t, m.with(t.Context(), exact, func(context.Context) error { return nil }))
		return env.Conn.Stats().OutMsgs - before
	}
	refresh()
	_, err := s.Put(t.Context(), store.Groups, "g7", []byte(`{"format": 999}`), 0)
	must(t, err)
	if calls := refresh(); calls > 10 {
		t.Errorf("a refresh made %d calls to NATS", calls)
	}
	if offered := len(m.allOffered()); offered != 299 {
		t.Errorf("%d groups are offered, want all but the one in a newer format", offered)
	}
}

func BenchmarkTenThousandGroups(b *testing.B) {
	const groups = 10_000
	env, _ := storeGroups(b, groups)
	b.Run("first read", func(b *testing.B) {
		for b.Loop() {
			must(b, (&rig{Env: env}).mirror().with(b.Context(), exact, func(context.Context) error { return nil }))
		}
	})
	ca := dial(b, serve(b, env, Options{}), insecure.NewCredentials())
	_, err := ca.Refresh(b.Context(), empty)
	must(b, err)
	for _, call := range []struct {
		name string
		do   func(context.Context) error
	}{
		{"Refresh", func(ctx context.Context) error { _, err := ca.Refresh(ctx, empty); return err }},
		{"NodeGroups", func(ctx context.Context) error { _, err := ca.NodeGroups(ctx, empty); return err }},
		{"NodeGroupTargetSize", func(ctx context.Context) error {
			_, err := ca.NodeGroupTargetSize(ctx, &pb.GroupQuery{Id: "g5000"})
			return err
		}},
	} {
		b.Run(call.name, func(b *testing.B) {
			for b.Loop() {
				must(b, call.do(b.Context()))
			}
		})
	}
}
