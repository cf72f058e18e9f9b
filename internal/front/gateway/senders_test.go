package gateway

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/proctest"
)

func TestAResolutionEndsItsClaimWhateverItLeavesOut(t *testing.T) {
	t.Parallel()
	r := start(t, "")
	end := resolved(0, 5)
	spoil := func(old, replacement string) string { return webhook(strings.Replace(end, old, replacement, 1)) }
	for n, body := range []string{
		webhook(without(end, "scale_group")),
		webhook(without(end, "labels", "annotations", "startsAt", "endsAt")),
		webhook(without(end, "startsAt")),
		webhook(without(resolved(-3, 0), "endsAt")),
		webhook(without(resolved(0, 1), "status")),
		strings.Replace(webhook(without(end, "status", "endsAt")), "firing", "resolved", 1),
		spoil(`"demo"`, `"<no value>"`),
		spoil(`"startsAt":"`, `"startsAt":"on `),
		spoil(`"endsAt":`, `"endsAt":1700000000,"was":`),
		spoil(`"annotations":`, `"annotations":[],"was":`),
	} {
		for _, read := range []bool{true, false} {
			name := fmt.Sprint(n, read)
			r.notify(strings.Replace(firing(0, 1), fingerprint, name, 1))
			if read {
				r.expectTarget(1)
			}
			report := decode[webhookReport](t, r.post(http.StatusOK, "/v1/alerts", strings.Replace(body, fingerprint, name, 1))).Alerts
			if len(report) != 1 || report[0].Outcome != released || report[0].Group != "demo" {
				t.Errorf("%s: %+v", body, report)
			}
			r.do(`{"action":"resume"}`)
			if r.awaitState(func(events.Status) bool { return true }).Target != 0 {
				t.Errorf("the claim outlives %s", body)
				r.do(`{"action":"release","name":"` + name + `"}`)
			}
		}
	}
}

func TestAResolutionWithoutAGroupEndsOnlyItsOwnClaim(t *testing.T) {
	t.Parallel()
	r := start(t, twoTeams)
	send := func(token, alert string) alertOutcome {
		return decode[webhookReport](t, r.post(http.StatusOK, "/v1/alerts", webhook(alert), "Authorization", "Bearer "+token)).Alerts[0].Outcome
	}
	send("ci-token", firing(0, 2))
	send("web-token", strings.Replace(firing(0, 1), fingerprint, "other", 1))
	r.expectTarget(3)
	stored, end := r.stored(), without(resolved(0, 5), "labels")
	if outcome := send("web-token", end); outcome != ignored || r.stored() != stored {
		t.Errorf("%s, and %d requests", outcome, r.stored()-stored)
	}
	send("ci-token", end)
	r.expectTarget(1)
}

// An annotation, unlike a label, can change while its alert fires: a template loses a value, or the rule is edited.
func TestAResolutionEndsItsClaimWhenItsAnnotationNamesAnotherGroup(t *testing.T) {
	t.Parallel()
	r := start(t, "")
	annotated := func(alert, group string) string {
		return strings.Replace(without(alert, "scale_group"), `"scale_count"`, `"scale_group":"`+group+`","scale_count"`, 1)
	}
	r.notify(annotated(firing(0, 2), "demo"))
	r.expectTarget(2)
	if got := r.notify(annotated(resolved(0, 1), "dem")); !slices.Equal(got, []alertOutcome{released}) {
		t.Error(got)
	}
	r.expectTarget(0)
	if got := r.notify(annotated(resolved(2, 3), "demo"), annotated(firing(4, 1), "demo")); !slices.Equal(got, []alertOutcome{released, claimed}) {
		t.Error(got)
	}
	r.expectTarget(1)
}

func TestAnEpisodeEndedByTheLastReleaseIsStillOver(t *testing.T) {
	t.Parallel()
	r := start(t, "")
	r.do(fmt.Sprintf(`{"id":"alert-%s-%d-resolved","action":"release","name":%[1]q,"reason":"alert Backlog resolved"}`, fingerprint, minute(0).UnixMilli()))
	if outcomes := r.notify(firing(0, 1)); outcomes[0] != stale {
		t.Error(outcomes)
	}
}

func TestAnAlertAboutADataSourceClaimsNothing(t *testing.T) {
	t.Parallel()
	r := start(t, "")
	for _, name := range []string{"DatasourceNoData", "DatasourceError"} {
		about := strings.NewReplacer(`"Backlog"`, `"`+name+`","rulename":"Backlog"`, fingerprint, name, `"7"`, `"[no value]"`).Replace
		if got := r.notify(about(firing(0, 8)), about(firing(0, 7)), firing(0, 1)); !slices.Equal(got, []alertOutcome{ignored, ignored, claimed}) {
			t.Errorf("%s: %q", name, got)
		}
		r.expectTarget(1)
		// As an earlier release would have made it.
		r.do(`{"action":"claim","count":1,"name":"` + name + `"}`)
		r.notify(about(resolved(0, 5)))
		r.expectTarget(1)
	}
}

func TestAPartialListIsUsedAndReported(t *testing.T) {
	t.Parallel()
	r := start(t, "")
	var log strings.Builder
	r.Log = zerolog.New(&log)
	for _, whole := range []string{"0", "null", `""`} {
		if answer := r.post(http.StatusOK, "/v1/alerts", `{"alerts":[],"truncatedAlerts":`+whole+`}`).Body.String(); answer != "{\"alerts\":[]}\n" || log.Len() > 0 {
			t.Errorf("%s %s", answer, &log)
		}
	}
	for alert, status := range map[string]int{firing(0, 2): http.StatusOK, "7": http.StatusBadRequest} {
		log.Reset()
		answer := r.post(status, "/v1/alerts", `{"truncatedAlerts":31,"alerts":[`+alert+`]}`).Body.String()
		for _, text := range []string{answer, log.String()} {
			if !strings.Contains(text, `"truncatedAlerts":31`) || !strings.Contains(text, "max_alerts") {
				t.Errorf("nothing is said in %s", text)
			}
		}
	}
	r.expectTarget(2)
}

func TestAWebhookTakesManyAlertsAndNotTooMany(t *testing.T) {
	t.Parallel()
	r := start(t, "")
	many := func(n int) string { return `{"alerts":[` + strings.Repeat("{},", n-1) + firing(0, 1) + `]}` }
	if refusal := decode[problem](t, r.post(http.StatusRequestEntityTooLarge, "/v1/alerts", many(50_001))); !strings.Contains(refusal.Detail, "50000") {
		t.Error(refusal.Detail)
	}
	r.expectTarget(0)
	r.post(http.StatusOK, "/v1/alerts", many(2000))
	r.expectTarget(1)
}

// Knative's broker takes a success whose body is not a CloudEvent for a failure, and delivers again.
func TestASenderThatTakesOnlyEventsInReplyGetsNoBody(t *testing.T) {
	t.Parallel()
	r := start(t, "")
	event := func(id string, more ...string) []string {
		return append([]string{"Ce-Specversion", "1.0", "Ce-Id", id, "Ce-Source", "/ci", "Ce-Type", "scale", "Content-Type", "application/json"}, more...)
	}
	for _, prefer := range []string{"reply", "wait=5, Reply"} {
		accepted := r.post(http.StatusAccepted, requestsPath, addOne, event("a", "Prefer", prefer)...)
		waited := r.post(http.StatusOK, requestsPath+"?wait="+proctest.Patience.String(), addOne, event("a", "Prefer", prefer)...)
		alerted := r.post(http.StatusOK, "/v1/alerts", webhook(), event("b", "Prefer", prefer)...)
		if body := accepted.Body.String() + waited.Body.String() + alerted.Body.String(); body != "" || accepted.Header().Get("Location") == "" {
			t.Errorf("%s %v", body, accepted.Header())
		}
	}
	if refusal := decode[problem](t, r.post(http.StatusBadRequest, requestsPath, "{}", event("c", "Prefer", "reply")...)); refusal.Detail == "" {
		t.Error("a refusal lost its cause")
	}
	if body := decode[accepted](t, r.post(http.StatusAccepted, requestsPath, addOne, event("a", "Prefer", "no-reply")...)); body.ID != "a" {
		t.Errorf("%+v", body)
	}
	r.expectTarget(1)
}

func TestAnAlertTakesTheRoomThatIsLeftAndHoldsUpNobody(t *testing.T) {
	t.Parallel()
	r := start(t, "")
	expect := func(target, granted int) {
		t.Helper()
		r.expectTarget(target)
		r.awaitState(func(status events.Status) bool {
			return status.Ready == target && slices.ContainsFunc(status.Claims, func(claim events.ClaimStatus) bool {
				return claim.Name == fingerprint && len(claim.Nodes) == granted
			})
		})
	}
	r.do(`{"action":"claim","name":"job","count":1}`)
	r.notify(firing(0, 14))
	expect(10, 9)
	r.notify(firing(0, 14))
	expect(10, 9)

	r.post(http.StatusAccepted, requestsPath, `{"action":"claim","name":"later","count":1}`)
	r.do(`{"action":"release","name":"job"}`)
	expect(10, 9)
	r.do(`{"action":"release","name":"later"}`)
	expect(10, 10)
	r.notify(resolved(0, 5))
	r.expectTarget(0)
}
