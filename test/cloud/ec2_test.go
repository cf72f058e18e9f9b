package cloud

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/sim"
	"github.com/scaler/scaler/test/rigs/sim/ec2"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

// spotFirst gives the simulator's spec, which asks for Spot, its usual fallback.
const spotFirst = "fallbacks: [{market: onDemand}]"

func markets(cloud *ec2.Cloud) string {
	counts := map[string]int{}
	for _, instance := range cloud.Instances() {
		counts[instance.Market]++
	}
	return fmt.Sprintf("%d Spot, %d on demand", counts[ec2.Spot], counts[ec2.OnDemand])
}

// expectInterrupted waits for the end of a Spot node's history, which must name the interruption and EC2's price.
func (w *world) expectInterrupted(id string) {
	w.t.Helper()
	var end events.HistoryEntry
	w.until("the end of "+id, func() bool {
		for item, err := range w.env.Client.History(w.context(), client.HistoryQuery{Group: web, Node: id}) {
			if err == nil && item.Entry != nil && item.Entry.Kind == events.ChangeRemoved {
				end = *item.Entry
			}
		}
		return end.Node != ""
	})
	equal(w, "the cause", end.Cause, events.CauseInterrupted)
	equal(w, "the price", end.Price, ec2.SpotPrice("c7i.large", "subnet-a"))
}

func TestAWarningStartsTheDrainAndASuccessorOnDemand(t *testing.T) {
	onClouds(t, simulators("ec2"), settings{defaults: []string{spotFirst}}, func(w *world) {
		// The drain lasts until the successor is there, so neither can have waited for the other.
		d := w.openDrained(func(string) {
			w.until("the successor", func() bool { return len(w.cloud.History(web).Made) == 3 })
		})
		cloud := w.cloud.(*ec2.Cloud)
		w.env.StartWorker()
		w.env.StartWorker()
		warned := w.do(web, claim, "job", 2, completed).Added[0].ID
		cloud.Warn(warned)
		cloud.Warn(warned)

		w.expectInterrupted(warned)
		w.expectIDs("drained", d.asked(events.Drain), []string{warned})
		w.awaitSize(2)
		w.expectSettled(2, 3)
		equal(w, "machines", markets(cloud), "1 Spot, 1 on demand")
		w.until("an empty queue", func() bool { return cloud.Queue.Len() == 0 })
		w.expectNoDrift()
	})
}

func TestAWarningOutlivesTheWorkerThatReceivedIt(t *testing.T) {
	onClouds(t, simulators("ec2"), settings{lease: shortLease, defaults: []string{spotFirst}}, func(w *world) {
		w.open(web)
		cloud := w.cloud.(*ec2.Cloud)
		cloud.Queue.SetVisibilityTimeout(shortLease)
		received := cloud.Queue.Inject(simkit.Fault{Name: "ReceiveMessage", Do: simkit.HoldAfter})
		doomed := w.env.StartWorker()
		warned := w.do(web, add, "add", 2, completed).Added[0].ID
		cloud.Warn(warned)
		w.until("the warning to leave the queue", func() bool { return struck(received) })
		doomed.Kill()

		w.env.StartWorker()
		w.expectInterrupted(warned)
		w.awaitSize(2)
		w.expectSettled(2, 3)
	})
}

func TestAnInterruptionIsNoticedAndNamedWithoutAQueue(t *testing.T) {
	queueless := sim.Simulator{Name: "ec2", Start: func() (simkit.Cloud, error) { return ec2.Start(ec2.Options{}) }}
	onClouds(t, []sim.Simulator{queueless}, settings{defaults: []string{spotFirst}}, func(w *world) {
		w.open(web)
		cloud := w.cloud.(*ec2.Cloud)
		w.env.StartWorker()
		lost := w.do(web, add, "add", 2, completed).Added[0].ID
		cloud.Reclaim(lost)

		w.expectInterrupted(lost)
		w.awaitSize(2)
		w.expectSettled(2, 3)
		equal(w, "machines", markets(cloud), "1 Spot, 1 on demand")
	})
}

func TestALaunchThatDiesForStockMovesToTheFallback(t *testing.T) {
	onClouds(t, simulators("ec2"), settings{defaults: []string{spotFirst}}, func(w *world) {
		w.open(web)
		cloud := w.cloud.(*ec2.Cloud)
		cloud.SetBootTime(2 * w.poll)
		cloud.DoomNext("Server.InsufficientInstanceCapacity")
		w.env.StartWorker()
		w.expectIDs("added", ids(w.do(web, add, "add", 3, completed).Added), cloud.Inventory(web))
		w.awaitSize(3)
		w.expectSettled(3, 4)
		equal(w, "machines", markets(cloud), "2 Spot, 1 on demand")
	})
}

func TestAHundredMachinesWithTheirOwnUserDataKeepToEC2sLimits(t *testing.T) {
	const count = 100
	onClouds(t, simulators("ec2"), settings{poll: 2 * time.Second, resync: time.Minute}, func(w *world) {
		cloud := w.addAccount("main").(*ec2.Cloud)
		cloud.SetPublishedLimits()
		w.accounts, w.defaults = []string{"main: " + simkit.AccountYAML(cloud)}, []string{`checkIn: {url: "http://127.0.0.1:1", timeout: 1h}`}
		w.configureGroup(web, "main", simkit.CheckInSpecYAML(cloud, web))
		w.startBroker()
		w.env.StartWorker()
		began := time.Now()
		w.publish(web, add("grow", count))
		w.until("the machines", func() bool { return len(cloud.Inventory(web)) == count })
		w.t.Logf("%d machines in %s", count, time.Since(began).Round(100*time.Millisecond))

		var tokens []string
		for _, id := range cloud.Inventory(web) {
			tokens = append(tokens, simkit.CheckInOf(cloud, id).Token)
		}
		slices.Sort(tokens)
		equal(w, "distinct tokens", len(slices.Compact(tokens)), count)
		equal(w, "fleets", simkit.Count(cloud.Calls(), simkit.Create), count)
		equal(w, "throttled calls", cloud.Throttled(), 0)
	})
}
