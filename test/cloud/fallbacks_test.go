package cloud

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/sim/hcloud"
	"github.com/scaler/scaler/test/rigs/sim/metal"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

// overridden is a cloud whose usual spec has some other values.
type overridden struct {
	simkit.Cloud
	values map[string]string
}

func (o overridden) Spec(group string) providers.Values {
	spec := o.Cloud.Spec(group)
	maps.Copy(spec, simkit.Values(o.values))
	return spec
}

// startWithSpecs starts the broker with one group, whose spec has key set to the first value, and its fallbacks to the rest.
func (w *world) startWithSpecs(key string, values ...string) {
	w.t.Helper()
	var fallbacks []string
	for _, value := range values[1:] {
		fallbacks = append(fallbacks, fmt.Sprintf("{%s: %q}", key, value))
	}
	spec := simkit.SpecYAML(overridden{w.cloud, map[string]string{key: values[0]}}, web)
	w.configureGroup(web, "main", spec+", fallbacks: ["+strings.Join(fallbacks, ", ")+"]")
	w.startBroker()
}

func TestARefusalOfTheWholeAccountTriesNoFallback(t *testing.T) {
	onHetzner(t, settings{defaults: []string{fallbacks}}, []string{web}, func(w *world, cloud *hcloud.Cloud) {
		w.env.StartWorker()
		cloud.SetServerLimit(0)
		w.do(web, add, "full", 1, events.Quota)
		cloud.SetReadOnly(true)
		w.do(web, add, "denied", 1, events.Auth)
		equal(w, "creates", simkit.Count(cloud.Calls(), simkit.Create), 2)
	})
}

func TestCheckNamesEachWrongSpec(t *testing.T) {
	for name, wrong := range map[string]struct{ cloud, key, good, bad string }{
		"type":            {"hetzner", "serverType", "cpx32", "cx11"},
		"location":        {"hetzner", "location", "nbg1", "mars"},
		"image name":      {"hetzner", "image", "debian-12", "ubuntu-16.04"},
		"image id":        {"hetzner", "image", "debian-12", "404"},
		"placement group": {"hetzner", "placementGroup", "", "72"},
		"launch template": {"ec2", "launchTemplate", "runner", "retired"},
		"plan":            {"metal", "plan", "m3.small.x86", "t1.small.x86"},
		"metro":           {"metal", "metro", "da", "zz"},
		"os":              {"metal", "os", "debian_12", "centos_6"},
	} {
		t.Run(name, func(t *testing.T) {
			onClouds(t, simulators(wrong.cloud), settings{}, func(w *world) {
				w.cloud = w.addAccount("main")
				w.startWithSpecs(wrong.key, wrong.bad+"0", wrong.good, wrong.bad)
				checked := w.expectCheck(2, `web +main +0 nodes`, `web +main +spec: error \(permanent\): .*`+wrong.bad+"0",
					`web +main +fallback `+wrong.key+"="+wrong.bad+`: error \(permanent\): .*`+wrong.bad)
				equal(w, "errors", strings.Count(checked, "error ("), 2)
				equal(w, "writes", simkit.Count(w.cloud.Calls(), simkit.Create|simkit.Delete), 0)
			})
		})
	}
}

func TestCheckWarnsOfARetirementAndFailsAfterIt(t *testing.T) {
	onHetzner(t, settings{defaults: []string{fallbacks}}, []string{web}, func(w *world, cloud *hcloud.Cloud) {
		cloud.Retire("cpx22", "nbg1", time.Now().Add(time.Hour))
		w.expectCheck(0, `web +main +fallback location=nbg1: warning: server type cpx22 is sold in nbg1 only until`)
		cloud.Retire("cpx22", "nbg1", time.Now().Add(-time.Hour))
		w.expectCheck(2, `web +main +fallback location=nbg1: error \(permanent\): server type cpx22 is no longer sold in nbg1`)
	})
}

func TestCheckSaysWhatAnEndpointWithoutCatalogsLeavesUnchecked(t *testing.T) {
	onClouds(t, simulators("metal"), settings{}, func(w *world) {
		w.open(web)
		w.cloud.(*metal.Cloud).SetQuirks(metal.Quirks{NoCatalogs: true})
		w.expectCheck(0, `web +main +spec: warning: plan "c3.small.x86" is not checked`)
	})
}
