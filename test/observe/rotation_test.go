package observe

import (
	"fmt"
	"os"
	"testing"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/equinixmetal"
	"github.com/scaler/scaler/pkg/worker"
	"github.com/scaler/scaler/test/rigs/sim/metal"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

func TestARotatedTokenFileNeedsNoRestart(t *testing.T) {
	r := newRig(t)
	cloud, err := metal.Start()
	must(t, err)
	t.Cleanup(cloud.Close)
	var account struct{ TokenFile string }
	must(t, cloud.Account().Decode(&account))
	path := account.TokenFile
	// As in a mounted Secret, another file takes the name.
	rotate := func(token string) {
		must(t, os.WriteFile(path+".new", []byte(token+"\n"), 0o600))
		must(t, os.Rename(path+".new", path))
	}
	config := fmt.Sprintf("defaults: {pollInterval: 20ms, retry: {initial: 10ms, max: 50ms}}\naccounts: {metal: %s}\ngroups: {web: {account: metal, max: 5, spec: %s}}",
		simkit.AccountYAML(cloud, "settleTime: 50ms", "rateLimit: {perSecond: 1000, burst: 1000}"), simkit.SpecYAML(cloud, "web"))

	rotate("expired-token")
	w := r.start(worker.Options{Config: []byte(config), Drivers: []providers.Driver{equinixmetal.Driver()}})
	if result := r.do("web", setOne); result.Reason != events.Auth {
		t.Fatalf("with the old token: %+v", result)
	}
	w.await(samples{`scaler_group_failing{group="web"}`: 1})

	rotate(cloud.Token())
	w.await(samples{`scaler_group_failing{group="web"}`: 0})
	r.completes("web", setOne)
	if devices := cloud.Inventory("web"); len(devices) != 1 {
		t.Errorf("the cloud has the devices %v", devices)
	}
	for _, secret := range append(cloud.Secrets(), "expired-token") {
		if w.scrape().mentions(secret) {
			t.Error("a secret is in the metrics")
		}
	}
}
