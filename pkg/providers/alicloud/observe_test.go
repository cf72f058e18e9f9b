package alicloud

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/sim/ess"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

func TestNodes(t *testing.T) {
	r := newRig(t, ess.Options{})
	ids := r.AddOutside(web, 4)
	r.Protect(web, ids[1], true)
	r.SetHealthy(web, ids[2], false)
	r.SetState(web, ids[3], "Standby")
	r.SetBootTime(never)
	r.grow("", providers.GrowStep{Key: "one", Count: 1, Total: 5})

	r.p = r.open(r.Account())
	want := []providers.State{providers.Ready, providers.Ready, providers.Stopped, providers.Stopped, providers.Pending}
	nodes := r.observe().Nodes
	if len(nodes) != len(want) {
		t.Fatalf("got %+v", nodes)
	}
	for i, node := range nodes {
		if node.State != want[i] || node.Protected != (i == 1) || (node.Step == "one") != (i == 4) || node.ProviderID != "cn-hangzhou."+node.ID ||
			node.CreatedAt.IsZero() || node.Zone == "" || node.InstanceType == "" || len(node.Addresses) != 1 {
			t.Errorf("node %d is %+v", i, node)
		}
	}
}

func TestObserveCostsTwoRequests(t *testing.T) {
	r := newRig(t, ess.Options{})
	r.SetBootTime(never)
	followed := r.grow("", three)
	before := len(r.Calls())
	r.observe(followed)
	r.observe()
	if sent := len(r.Calls()) - before; sent != 4 {
		t.Errorf("two lists took %d requests", sent)
	}
}

func TestAListThatShiftsIsAnError(t *testing.T) {
	for name, shift := range map[string]func(r *rig, first string){
		"one goes":  func(r *rig, first string) { r.DeleteOutside(web, first) },
		"one comes": func(r *rig, _ string) { r.AddOutside(web, 1) },
		"one goes and one comes": func(r *rig, first string) {
			r.DeleteOutside(web, first)
			r.AddOutside(web, 1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, ess.Options{})
			r.SetPageSize(3)
			first := r.AddOutside(web, 8)[0]
			r.observe()
			r.before(func(call simkit.Call) bool { return call.Kind == simkit.LaterPage }, func() { shift(r, first) })
			_ = r.observeFails(providers.Busy)
			var listed []string
			for _, node := range r.observe().Nodes {
				listed = append(listed, node.ID)
			}
			if !slices.Equal(listed, r.Inventory(web)) {
				t.Errorf("the next list is %v", listed)
			}
		})
	}
}

func TestAFailedSecondReadingDoesNotStarveTheList(t *testing.T) {
	r := newRig(t, ess.Options{})
	r.SetPageSize(2)
	r.AddOutside(web, 8)
	r.Inject(simkit.Fault{On: simkit.List, Do: simkit.Fail, Skip: 4, Every: 5, Count: simkit.Always})
	_ = r.observeFails(providers.Unknown)
	if listed := len(r.observe().Nodes); listed != 8 {
		t.Errorf("%d nodes are listed", listed)
	}
}

func TestAnOddReplyIsNoEmptyList(t *testing.T) {
	for reply, status := range map[string]int{
		``: 200, `{}`: 200, `{"RequestId":"1"}`: 200, `<html>`: 200, `{"Code":7}`: 400,
		`{"RequestId":"1","TotalCount":2,"ScalingInstances":{"ScalingInstance":[]}}`:                     200,
		`{"RequestId":"1","TotalCount":0,"ScalingInstances":{"ScalingInstance":[{"InstanceId":"i-1"}]}}`: 200,
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			_, _ = io.WriteString(w, reply)
		}))
		r := newRig(t, ess.Options{})
		r.p.domain = server.Listener.Addr().String()
		_, err := r.p.instances(t.Context(), "asg-web")
		server.Close()
		if providers.KindOf(err) != providers.Unknown {
			t.Errorf("%s gave %v", reply, err)
		}
	}
}

func TestAHungRequestEndsWithItsContext(t *testing.T) {
	r := newRig(t, ess.Options{})
	hang := r.Inject(simkit.Fault{On: simkit.Create, Do: simkit.Hang})
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		<-hang.Reached()
		cancel()
	}()
	_, err := r.p.Grow(ctx, r.group, three)
	r.expect(providers.Unknown, err)
}

func TestGroupsThatCannotBeDriven(t *testing.T) {
	r := newRig(t, ess.Options{})
	r.SetSource(web, ess.Source{Weighted: true})
	_ = r.observeFails(providers.Permanent)
	_, r.group.Spec = r.Missing()
	if err := r.observeFails(providers.Permanent); !strings.Contains(err.Error(), "does not exist in cn-hangzhou") {
		t.Error(err)
	}
	r.grow(providers.Permanent, three)
}

func TestGroupsShareARequestAndSurviveItsRefusal(t *testing.T) {
	r := newRig(t, ess.Options{})
	r.AddGroup("db")
	found, err := r.p.describeAll(t.Context(), []string{"asg-web", "asg-none", "asg-db"})
	if err != nil || len(found) != 2 || len(r.Calls()) != 1 {
		t.Errorf("found %d groups in %d requests: %v", len(found), len(r.Calls()), err)
	}
	r.Refuse("DescribeScalingGroups", http.StatusForbidden, "Forbidden.RAM")
	if _, err = r.p.describeAll(t.Context(), []string{"asg-web", "asg-db"}); !errors.Is(err, errSharedRefusal) {
		t.Errorf("one group's refusal would fail the other: %v", err)
	}
}

func TestRevisionAndTemplateFollowTheSource(t *testing.T) {
	r := newRig(t, ess.Options{})
	revisions := map[string]bool{r.observe().Revision: true}
	for _, c := range []struct {
		source          ess.Source
		cores, gib, gpu int64
		labels          map[string]string
	}{
		{ess.Source{InstanceType: "ecs.gn5i-c2g1.large", Tags: map[string]string{"team": "ml"}}, 2, 8, 1, map[string]string{"team": "ml", gpuLabel: "Tesla-P4"}},
		{ess.Source{InstanceType: "ecs.gn6v-c8g1.2xlarge", LaunchTemplateVersion: "1"}, 8, 32, 1, map[string]string{gpuLabel: "V100"}},
		{ess.Source{InstanceType: "ecs.g8y.small", LaunchTemplateVersion: "2"}, 1, 4, 0, map[string]string{"kubernetes.io/arch": "arm64"}},
	} {
		r.SetSource(web, c.source)
		revisions[r.observe().Revision] = true
		got, err := r.p.Template(t.Context(), r.group)
		r.expect("", err)
		labels := map[string]string{
			"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64",
			"topology.kubernetes.io/region": ess.Region, "node.kubernetes.io/instance-type": c.source.InstanceType,
		}
		maps.Copy(labels, c.labels)
		if got.MilliCPU != c.cores*1000 || got.MemoryBytes != c.gib<<30 || got.GPU != c.gpu || got.Pods != 110 || !maps.Equal(got.Labels, labels) {
			t.Errorf("%s is %+v", c.source.InstanceType, got)
		}
	}
	if len(revisions) != 4 {
		t.Errorf("four sources have the revisions %v", revisions)
	}
}

func TestATemplateOutlivesALookUpThatIsDenied(t *testing.T) {
	r := newRig(t, ess.Options{})
	r.SetSource(web, ess.Source{InstanceType: "ecs.g8y.small", Tags: map[string]string{"team": "ml"}})
	r.Refuse("DescribeInstanceTypes", http.StatusForbidden, "Forbidden.RAM")
	got, err := r.p.Template(t.Context(), r.group)
	r.expect("", err)
	if got.Labels["team"] != "ml" || got.InstanceType != "ecs.g8y.small" || len(got.Faults) != 1 {
		t.Errorf("%+v", got)
	}
}

func TestAnInstanceNewerThanTheLastListCannotSlipBetweenPages(t *testing.T) {
	r := newRig(t, ess.Options{})
	r.SetPageSize(3)
	r.AddOutside(web, 1)
	r.observe()
	second := r.AddOutside(web, 7)[0]
	r.before(func(call simkit.Call) bool { return call.Kind == simkit.LaterPage }, func() {
		r.DeleteOutside(web, second)
		r.AddOutside(web, 1)
	})
	_ = r.observeFails(providers.Busy)
	if listed := len(r.observe().Nodes); listed != 8 {
		t.Errorf("%d nodes are listed", listed)
	}
}
