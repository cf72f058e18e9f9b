package cloud

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

func TestAMissingGroupAndABadCredentialShowAndStopNoOtherGroup(t *testing.T) {
	onEachCloud(t, settings{}, func(w *world) {
		w.cloud = w.addAccount("main", web)
		w.addAccount("revoked", "locked").Revoke()
		account, spec := simkit.MissingYAML(w.cloud, w.accountKeys()...)
		if own := simkit.AccountYAML(w.cloud, w.accountKeys()...); account == own {
			w.configureGroup("lost", "main", spec)
		} else {
			w.accounts = append(w.accounts, "astray: "+account)
			w.configureGroup("lost", "astray", spec)
		}
		w.startBroker()

		w.expectCheck(2, `web +main +0 nodes`, `locked +revoked +error \(auth\)`, `lost +\w+ +error \(permanent\)`)

		w.env.StartWorker()
		for group, reason := range map[string]events.Reason{"locked": events.Auth, "lost": events.ProviderError} {
			w.do(group, add, "add", 1, reason)
			var status events.Status
			w.must(json.Unmarshal([]byte(w.output(0, "scaler-publisher", "status", group, "--json")), &status))
			if status.State != events.StateFailing || status.LastError == nil || status.LastError.Reason != reason {
				w.t.Errorf("%s is %s with the error %+v, want it failing for %s", group, status.State, status.LastError, reason)
			}
		}
		w.do(web, add, "add", 2, completed)
		equal(w, "machines", len(w.cloud.Inventory(web)), 2)
	})
}

// fileless is a cloud whose account names no file, and so takes its credentials from the usual variables.
type fileless struct {
	simkit.Cloud
	driver providers.Driver
}

func (f fileless) Account() providers.Values {
	values := providers.Values{}
	for key, value := range f.Cloud.Account() {
		if !slices.ContainsFunc(f.driver.AccountFields, func(field providers.Field) bool { return field.Name == key && field.Type == providers.Path }) {
			values[key] = value
		}
	}
	return values
}

func TestTheUsualVariablesServeAsCredentials(t *testing.T) {
	onEachCloud(t, settings{}, func(w *world) {
		w.open(web)
		w.cloud.AddOutside(web, 2)
		w.accounts = []string{"main: " + simkit.AccountYAML(fileless{w.cloud, driverOf(w.t, w.cloud)})}
		check := w.command("scaler-worker", "check", "--online")
		check.Env = append(check.Env, w.cloud.Env()...)
		if printed := proctest.Run(w.t, 0, check).Stdout(); !strings.Contains(printed, "2 nodes, 2 ready") {
			w.t.Errorf("check --online did not find the nodes:\n%s", printed)
		}
	})
}

func TestNoSecretReachesAStreamALogOrAMetric(t *testing.T) {
	onEachCloud(t, settings{attempts: 20, defaults: []string{"callTimeout: 3s"}}, func(w *world) {
		w.open(web)
		// This hears all that is ever written to a stream, overwritten records too.
		traffic, err := w.env.Conn.SubscribeSync(">")
		w.must(err)
		w.must(w.env.Conn.Flush())
		worker := w.startProcess("--log-level", "trace", "--lease", longLease.String())

		w.cloud.Inject(simkit.Fault{On: simkit.List, Do: simkit.Hang})
		for i, mishap := range []simkit.Mishap{simkit.LoseReply, simkit.Garbage, simkit.Fail, simkit.Throttle} {
			for _, kind := range []simkit.Kind{simkit.List, simkit.Create, simkit.Delete} {
				w.cloud.Inject(simkit.Fault{On: kind, Do: mishap})
			}
			w.do(web, add, fmt.Sprint("grow-", i), 1, completed)
			w.do(web, set, fmt.Sprint("shrink-", i), 0, completed)
		}
		w.cloud.Revoke()
		w.do(web, add, "revoked", 1, events.Auth)

		_, metrics, err := worker.Get(w.context(), "/metrics")
		w.must(err)
		places := map[string]string{
			"the metrics": metrics,
			"status":      w.output(0, "scaler-publisher", "status", web, "--json"),
			"check":       w.output(2, "scaler-worker", "check", "--online"),
		}
		worker.Terminate(w.t)
		places["the log"] = worker.Stdout() + worker.Stderr()
		w.must(w.env.Conn.Flush())
		pending, _, err := traffic.Pending()
		w.must(err)
		var heard strings.Builder
		for range pending {
			message, err := traffic.NextMsg(w.patience)
			w.must(err)
			fmt.Fprintf(&heard, "%s %v %s\n", message.Subject, message.Header, message.Data)
		}
		places["NATS"] = heard.String()

		equal(w, "the cloud has secrets", len(w.cloud.Secrets()) > 0, true)
		for place, text := range places {
			equal(w, place+" names the group", strings.Contains(text, web), true)
			for _, secret := range w.cloud.Secrets() {
				quoted, err := json.Marshal(secret)
				w.must(err)
				for _, spelling := range []string{secret, url.QueryEscape(secret), strings.Trim(string(quoted), `"`)} {
					if strings.Contains(text, spelling) {
						w.t.Errorf("%s holds %q", place, spelling)
					}
				}
			}
		}
	})
}
