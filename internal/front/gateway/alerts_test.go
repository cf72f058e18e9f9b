package gateway

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/proctest"
)

const fingerprint = "0123456789abcdef"

func alertJSON(status string, startsAt, endsAt time.Time, count string) string {
	return fmt.Sprintf(`{"status":%q,"fingerprint":%q,"labels":{"alertname":"Backlog","scale_group":"demo"},`+
		`"annotations":{"scale_count":%q},"startsAt":%q,"endsAt":%q,"values":{"A":1.5}}`,
		status, fingerprint, count, startsAt.Format(time.RFC3339Nano), endsAt.Format(time.RFC3339Nano))
}

func firing(start, count int) string {
	return alertJSON("firing", minute(start), time.Time{}, fmt.Sprint(count))
}

func resolved(start, end int) string {
	return alertJSON("resolved", minute(start), minute(end), "<no value>")
}

// without renames keys, wherever they are, to ones that mean nothing.
func without(alert string, keys ...string) string {
	for _, key := range keys {
		alert = strings.Replace(alert, `"`+key+`":`, `"no-`+key+`":`, 1)
	}
	return alert
}

func webhook(alerts ...string) string {
	return `{"version":"4","status":"firing","alerts":[` + strings.Join(alerts, ",") + `]}`
}

func (r *rig) notify(alerts ...string) (outcomes []alertOutcome) {
	r.t.Helper()
	for _, report := range decode[webhookReport](r.t, r.post(http.StatusOK, "/v1/alerts", webhook(alerts...))).Alerts {
		outcomes = append(outcomes, report.Outcome)
	}
	return outcomes
}

// Each story is told with every request answered before the next alert, with none read by a worker, and in one webhook.
func TestEpisodes(t *testing.T) {
	t.Parallel()
	inBerlin := alertJSON("firing", minute(0).Add(456).In(time.FixedZone("", 3600)), time.Time{}, "2")
	type step struct {
		alert   string
		outcome alertOutcome
		target  int
	}
	for name, steps := range map[string][]step{
		"resized and resolved": {
			{firing(0, 2), claimed, 2}, {firing(0, 3), claimed, 3}, {firing(0, 2), claimed, 2}, {resolved(0, 5), released, 0},
		},
		"late firing": {
			{firing(0, 2), claimed, 2}, {resolved(0, 5), released, 0}, {firing(0, 2), stale, 0}, {inBerlin, stale, 0}, {firing(6, 1), claimed, 1},
		},
		"resolved overtakes the first firing": {{resolved(0, 5), released, 0}, {firing(0, 2), stale, 0}},
		"resolved again after a new episode began": {
			{firing(0, 2), claimed, 2}, {resolved(0, 5), released, 0}, {firing(6, 3), claimed, 3}, {resolved(0, 5), stale, 3},
		},
		"first resolved after a new episode began": {
			{firing(0, 2), claimed, 2}, {firing(6, 3), claimed, 3}, {firing(0, 3), claimed, 3}, {resolved(0, 5), stale, 3},
			{firing(0, 2), stale, 3}, {resolved(6, 9), released, 0},
		},
		"start moved later": {
			{firing(0, 2), claimed, 2}, {firing(3, 2), claimed, 2}, {resolved(3, 5), released, 0}, {firing(0, 2), stale, 0}, {firing(3, 2), stale, 0},
		},
		"start moved earlier": {{firing(3, 2), claimed, 2}, {resolved(0, 5), released, 0}, {firing(3, 2), stale, 0}},
		"fires again, long after it was resolved": {
			{firing(-90, 2), claimed, 2}, {resolved(-90, -60), released, 0}, {firing(-90, 2), claimed, 2}, {resolved(-90, -60), stale, 2},
			{resolved(-90, -1), released, 0}, {firing(-90, 3), claimed, 3}, {resolved(-90, -60), stale, 3},
			{resolved(-90, 4), released, 0}, {firing(-90, 2), stale, 0}, {resolved(-90, 4), released, 0},
		},
		"resolved without an end": {
			{firing(-90, 2), claimed, 2}, {without(resolved(-90, 0), "endsAt"), released, 0}, {firing(-90, 2), stale, 0},
			{firing(3, 1), claimed, 1}, {without(resolved(-90, 0), "endsAt"), stale, 1},
		},
		"fires without a start": {
			{without(firing(0, 2), "startsAt"), claimed, 2}, {resolved(0, 1), released, 0}, {without(firing(0, 2), "startsAt"), claimed, 2},
		},
		"more than max": {{firing(0, 500), claimed, 10}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := start(t, "")
			final := steps[len(steps)-1].target
			tell := func(fingerprintNow string, s step) {
				t.Helper()
				if got := r.notify(strings.Replace(s.alert, fingerprint, fingerprintNow, 1)); !slices.Equal(got, []alertOutcome{s.outcome}) {
					t.Fatalf("%s: %s: got %q, want %s", fingerprintNow, s.alert, got, s.outcome)
				}
			}
			reset := func(name string) { r.do(`{"action":"release","name":"` + name + `"}`) }
			for _, s := range steps {
				tell("answered", s)
				r.expectTarget(s.target)
			}
			reset("answered")

			r.env.Workers[0].Stop()
			var batch []string
			for _, s := range steps {
				tell("unread", s)
				batch = append(batch, s.alert)
			}
			r.env.StartWorker()
			r.expectTarget(final)
			reset("unread")

			r.notify(batch...)
			r.expectTarget(final)
		})
	}
}

func TestARepeatRenewsTheClaim(t *testing.T) {
	t.Parallel()
	r := start(t, "")
	r.notify(firing(0, 1))
	first := r.expectTarget(1).Claims[0]
	if first.Name != fingerprint || time.Until(first.ExpiresAt) < 8*time.Hour {
		t.Errorf("%+v", first)
	}
	r.notify(firing(0, 1))
	if second := r.expectTarget(1).Claims[0]; !second.ExpiresAt.After(first.ExpiresAt) || !slices.Equal(second.Nodes, first.Nodes) {
		t.Errorf("%+v, then %+v", first, second)
	}
	r.notify(strings.Replace(firing(0, 1), `"scale_count"`, `"scale_ttl":"50ms","scale_count"`, 1))
	r.awaitState(func(status events.Status) bool { return status.Target == 0 })
}

func TestAFiringCannotSlipInBehindAnotherGatewaysRelease(t *testing.T) {
	t.Parallel()
	r := start(t, "")
	r.notify(firing(0, 2))
	late, err := parseAlert(json.RawMessage(firing(0, 2)), "")
	proctest.Must(t, err)
	history, err := r.readAsked(t.Context(), "demo", "")
	proctest.Must(t, err)
	if outcome, _, err := history.append(t.Context(), late); outcome != claimed || err != nil {
		t.Fatal(outcome, err)
	}

	attach(t, r.env, "").notify(resolved(0, 5))
	r.expectTarget(0)
	if outcome, _, err := history.append(t.Context(), late); outcome != stale || err != nil {
		t.Errorf("%s, %v", outcome, err)
	}
	r.expectTarget(0)
}

func TestGatewaysAgreeWhateverTheOrder(t *testing.T) {
	t.Parallel()
	r := start(t, "")
	gateways := []*rig{r, attach(t, r.env, "")}
	const alerts = 8
	var senders sync.WaitGroup
	for n := range alerts {
		for i, alert := range []string{firing(0, 1), resolved(0, 5), firing(0, 1), resolved(0, 5), firing(6, 1)} {
			// Every other alert has no second episode.
			if i < 4 || n%2 == 0 {
				senders.Go(func() { gateways[i%2].notify(strings.Replace(alert, fingerprint, fmt.Sprint(n), 1)) })
			}
		}
	}
	senders.Wait()
	r.expectTarget(alerts / 2)
}

func TestABadAlertDoesNotLoseTheOthers(t *testing.T) {
	t.Parallel()
	r := start(t, "")
	spoil := func(old, replacement string) string { return strings.Replace(firing(0, 7), old, replacement, 1) }
	for alert, says := range map[string]string{
		spoil(`"7"`, `"2.5"`):                       "whole number",
		spoil(`"7"`, `"NaN"`):                       "whole number",
		spoil(`"7"`, `"-1"`):                        "whole number",
		spoil(`"7"`, `"+Inf"`):                      "whole number",
		spoil(`"7"`, `""`):                          "no scale_count",
		spoil(`"7"`, `"7","scale_ttl":"0"`):         "scale_ttl",
		spoil(`"demo"`, `"dmeo"`):                   "dmeo",
		spoil(`"demo"`, `"demo.web"`):               "scale_group",
		spoil(`"firing"`, `"pending"`):              "status",
		spoil(`"startsAt":"20`, `"startsAt":"`):     "startsAt",
		spoil(fingerprint, strings.Repeat("f", 65)): "fingerprint",
		`{"labels":[]}`:                             "labels",
		`7`:                                         "an alert",
	} {
		if outcomes := r.notify(alert, `{"labels":{"alertname":"Disk"}}`, firing(0, 1)); !slices.Equal(outcomes, []alertOutcome{rejected, ignored, claimed}) {
			t.Errorf("%s: %q", alert, outcomes)
		}
		if refusal := decode[problem](t, r.post(http.StatusBadRequest, "/v1/alerts", webhook(alert))); !strings.Contains(refusal.Detail, says) {
			t.Errorf("%s: %q does not say %q", alert, refusal.Detail, says)
		}
	}
	r.notify()
	r.expectTarget(1)
}

func TestSettingsComeFromLabelsOrAnnotations(t *testing.T) {
	a, err := parseAlert(json.RawMessage(`{"status":"Firing","labels":{"scale_count":3.0},`+
		`"annotations":{"scale_group":" demo\n","scale_count":"9","scale_ttl":"1d"}}`), "")
	if err != nil || a.group != "demo" || a.count != 3 || a.ttl != 24*time.Hour || len(a.fingerprint) != 16 {
		t.Errorf("%+v, %v", a, err)
	}
}

func TestStartsSurviveTheLongestReason(t *testing.T) {
	t.Parallel()
	r := start(t, "")
	for start := range maxStarts + 2 {
		r.notify(strings.Replace(firing(start, 1), "Backlog", " since "+strings.Repeat("🔥", 200), 1))
	}
	if starts := startsIn(r.expectTarget(1).Claims[0].Reason); !slices.Equal(starts, []time.Time{minute(2), minute(3), minute(4), minute(5)}) {
		t.Errorf("%v", starts)
	}
}
