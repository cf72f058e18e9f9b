package cloud

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

func TestMachinesCheckInWithTheTokensOfAKilledWorkerAndOfItsSuccessor(t *testing.T) {
	onClouds(t, simulators("hetzner", "metal", "ec2"), settings{}, func(w *world) {
		address := fmt.Sprint("127.0.0.1:", proctest.FreePort(w.t))
		w.defaults = []string{fmt.Sprintf(`checkIn: {url: "http://%s", timeout: 1h}`, address)}
		cloud := w.addAccount("main").(simkit.Carrier)
		cloud.AddGroup(web)
		w.configureGroup(web, "main", simkit.CheckInSpecYAML(cloud, web))
		w.cloud = cloud
		w.startBroker()

		// Of three creates one is answered, one has its effect unanswered, and one has none.
		unheard := cloud.Inject(simkit.Fault{On: simkit.Create, Do: simkit.HoldAfter})
		undone := cloud.Inject(simkit.Fault{On: simkit.Create, Do: simkit.Hang})
		doomed := w.startProcess("--lease", "4s")
		w.publish(web, add("grow", 3))
		w.until("the first send", func() bool { return struck(unheard) && struck(undone) && len(cloud.Inventory(web)) == 2 })
		doomed.Kill()
		unheard.Release()
		undone.Release()
		w.startProcess("--lease", longLease.String())
		proctest.Start(w.t, w.command("scaler-publisher", "serve", "--listen", address))
		w.until("the resend", func() bool { return len(w.status().Nodes) == 3 })

		for heard, id := range cloud.Inventory(web) {
			equal(w, "ready nodes before the next check-in", w.status().Ready, heard)
			found := simkit.CheckInOf(cloud, id)
			w.until("a check-in of "+id, func() bool { return w.checkIn(found) == http.StatusOK })
			w.until(id+" to be ready", func() bool {
				return slices.ContainsFunc(w.status().Nodes, func(n events.NodeStatus) bool { return n.ID == id && n.Name == found.Name && n.State == "ready" })
			})
		}
		w.expectIDs("added", ids(w.await(web, "grow", completed).Added), cloud.Inventory(web))
		w.expectSettled(3, 3)
	})
}

// checkIn returns the gateway's status, or 0 if it does not listen yet.
func (w *world) checkIn(as simkit.CheckIn) int {
	request, err := http.NewRequestWithContext(w.t.Context(), http.MethodPost, as.URL+"/v1/node/check-in", nil)
	w.must(err)
	request.Header.Set("Authorization", "Bearer "+as.Token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}
