package cloud

import (
	"strings"
	"testing"

	"github.com/scaler/scaler/test/rigs/sim/asg"
)

func TestInstancesThatAreBornProtectedAreWarnedOf(t *testing.T) {
	onClouds(t, simulators("aws"), settings{}, func(w *world) {
		w.open(web)
		w.cloud.(*asg.Cloud).SetBornProtected(web, true)
		w.expectCheck(0, `web +main +warning: .*born protected.*adoptProtection: true`)

		worker := w.startProcess("--lease", longLease.String())
		w.do(web, claim, "claim", 1, completed)
		w.do(web, release, "release", 0, completed)
		w.expectSettled(1, 1)
		worker.Terminate(w.t)
		equal(w, "warnings in the log", strings.Count(worker.Stdout()+worker.Stderr(), "born protected"), 1)
	})
}

func TestAdoptedProtectionKeepsNoInstance(t *testing.T) {
	onClouds(t, simulators("aws"), settings{}, func(w *world) {
		w.cloud = w.addAccount("main", web)
		w.groups = nil
		w.configureGroup(web, "main", "{autoScalingGroup: web, adoptProtection: true}")
		w.startBroker()
		w.cloud.(*asg.Cloud).SetBornProtected(web, true)
		inherited := w.cloud.AddOutside(web, 2)
		equal(w, "check warns", strings.Contains(w.expectCheck(0), "warning"), false)

		w.env.StartWorker()
		w.do(web, claim, "claim", 1, completed)
		w.do(web, release, "release", 0, completed)
		w.until("the claim's node to go", func() bool { return len(w.cloud.Inventory(web)) == 2 })
		w.expectIDs("removed", ids(w.do(web, set, "empty", 0, completed).Removed), inherited)
	})
}
