package hetzner_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/sim/hcloud"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

func TestAnyGroupNameGivesValidAndDistinctNamesAndLabels(t *testing.T) {
	r := newRig(t)
	long := strings.Repeat("x", 62)
	groups := []string{"web", "Web", "a_b", "a-b", "a", "a_", "a-", "A__", "7", long + "a", long + "b", long + "_", long + "-", long[:39] + "_y"}
	for _, group := range groups {
		r.group.Name = group
		// One key for all: the simulator refuses a name that is invalid or taken.
		made := r.send(providers.GrowStep{Key: strings.Repeat("k", 24), Count: 1}, "")
		nodes := r.expectStates(providers.Ready)
		r.expect(group+"'s server", []string{nodes[0].ID}, made)
		r.expect("its name", nodes[0].Name, strings.ToLower(nodes[0].Name))
	}
	r.expect("creates", r.count(simkit.Create), len(groups))
}

func TestNamesStayTheSameAcrossReleases(t *testing.T) {
	r := newRig(t)
	r.grow(1, "")
	r.expect("the name", r.Servers()[0].Name, "web-dde33f35364609c3-0")
}

func TestAResendLooksBeforeItCreates(t *testing.T) {
	r := newRig(t)
	r.Inject(simkit.Fault{On: simkit.Create, Do: simkit.LoseReply, Skip: 2})
	r.expect("nodes known at first", len(r.grow(3, providers.Unknown)), 2)
	r.Edit(r.Inventory(web)[0], func(s *hcloud.Server) { s.Name = "renamed" })
	r.restart()
	r.expect("the receipt", r.resend(3, ""), r.Inventory(web))
	r.expect("creates", r.count(simkit.Create), 3)
}

func TestAClashIsNotRepeatedWhileListsLag(t *testing.T) {
	r := newRig(t)
	r.SetListLag(time.Hour)
	made := r.grow(1, "")
	r.restartWithSettleTime(time.Hour)
	for range 3 {
		r.resend(1, providers.Busy)
	}
	r.Age(time.Hour)
	r.expect("the receipt", r.resend(1, ""), made)
	r.expect("creates", r.count(simkit.Create), 2)
}

func TestAClashAdoptsOnlyTheStepsOwnServer(t *testing.T) {
	for label, want := range map[string]providers.Kind{
		"unrelated": "", hcloud.GroupLabel: providers.Transient, "scaler/cluster": providers.Transient, "scaler/step": providers.Transient,
	} {
		t.Run(label, func(t *testing.T) {
			r := newRig(t)
			id := r.grow(1, "")[0]
			r.Edit(id, func(s *hcloud.Server) { s.Labels[label] = "other" })
			r.restart()
			r.expect("adopted", len(r.grow(1, want)) == 1, want == "")
			r.expect("servers", len(r.Servers()), 1)
			r.expect("deletes", r.count(simkit.Delete), 0)
		})
	}
}

func TestARefusalIsNotDefiniteWhileAnEarlierSendMayBeUnlisted(t *testing.T) {
	r := newRig(t)
	r.SetQuirks(hcloud.Quirks{StockFirst: true})
	r.SetStock(web, 1)
	r.SetListLag(time.Hour)
	made := r.grow(2, providers.OutOfStock)
	r.restartWithSettleTime(time.Hour)
	r.resend(2, providers.Busy)

	r.Age(time.Hour)
	r.restartWithSettleTime(0)
	r.Inject(simkit.Fault{On: simkit.List, Do: simkit.Fail})
	r.resend(2, providers.Unknown)
	r.expect("the receipt", r.resend(2, providers.OutOfStock), made)
}

func TestAThrottledStepGoesOnWhereItStopped(t *testing.T) {
	r := newRig(t)
	r.SetListLag(time.Hour)
	r.Inject(simkit.Fault{On: simkit.Create, Do: simkit.Throttle, Skip: 2})
	_, err := r.provider.Grow(t.Context(), r.group, providers.GrowStep{Key: "step", Count: 20})
	r.expectKind(err, providers.Throttled)
	r.expect("the wait asked for", providers.RetryAfter(err), time.Duration(0))
	r.expect("the receipt", r.resend(20, ""), r.Inventory(web))
	r.expect("requests", r.count(simkit.Any), 21)
}

func TestRefusalsAreClassifiedSafeAndSentOnce(t *testing.T) {
	for _, c := range []struct {
		status int
		code   string
		want   providers.Kind
	}{
		{429, "rate_limit_exceeded", providers.Throttled}, {423, "locked", providers.Busy}, {409, "conflict", providers.Busy},
		{403, "maintenance", providers.Transient}, {403, "resource_limit_exceeded", providers.Quota}, {403, "forbidden", providers.Auth},
		{401, "token_readonly", providers.Auth}, {412, "resource_unavailable", providers.OutOfStock},
		{422, "placement_error", providers.OutOfStock}, {422, "invalid_input", providers.Permanent}, {422, "service_error", providers.Unknown},
		{500, "server_error", providers.Unknown}, {502, "bad_gateway", providers.Unknown}, {504, "timeout", providers.Unknown},
	} {
		t.Run(c.code, func(t *testing.T) {
			r := newRig(t)
			for _, message := range []string{"token " + r.Secrets()[0][:20] + "…", "near # sim-private-user-data", "user_data has sim-private-user-data"} {
				r.RefuseNext(c.status, c.code, message)
				r.grow(1, c.want)
			}
			r.expect("creates", r.count(simkit.Create), 3)
		})
	}
}

func TestARefusalIsOfTheSpecUnlessItIsOfTheProject(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct {
		status        int
		code, message string
		ofSpec        bool
	}{
		{422, "placement_group_member_limit_reached", "placement group with ID 71 contains already 10 servers", true},
		{422, "service_error", "placement group 71 is full", true},
		{403, "resource_limit_exceeded", "dedicated core limit exceeded", true},
		{403, "maintenance", "the location is under maintenance", true},
		{403, "a_code_yet_to_come", "", true},
		{404, "not_found", "network not found", true},
		{403, "resource_limit_exceeded", "server limit reached", false},
		{403, "forbidden", "", false},
		{422, "service_error", "", false},
	} {
		r.RefuseNext(c.status, c.code, c.message)
		_, err := r.provider.Grow(t.Context(), r.group, providers.GrowStep{Key: "step", Count: 1, Total: 1})
		if err == nil || providers.ConcernsSpec(err) != c.ofSpec {
			t.Errorf("%s: %v concerns the spec: want %v", c.code, err, c.ofSpec)
		}
	}
}

func TestQuotaAndReadOnlyTokens(t *testing.T) {
	r := newRig(t)
	r.SetServerLimit(2)
	r.expect("the receipt", r.grow(5, providers.Quota), r.Inventory(web))
	r.SetReadOnly(true)
	r.remove(r.nodes()[0].ID, providers.Auth)
	r.resend(5, providers.Auth)
}

func TestEachServerHasItsOwnUserData(t *testing.T) {
	r := newRig(t)
	r.group.Spec = r.CheckInSpec(web)
	checkIn := &providers.CheckIn{URL: "https://scaler.invalid", Tokens: []string{"web.first-token", "web.second-token"}}
	r.send(providers.GrowStep{Key: "step", Count: 2, CheckIn: checkIn}, "")
	for _, node := range r.expectStates(providers.Ready, providers.Ready) {
		r.expect("placeholders", simkit.CheckInOf(r, node.ID), simkit.CheckIn{URL: checkIn.URL, Token: checkIn.Tokens[node.Slot], Name: node.Name, Group: web})
	}
	plain := r.send(providers.GrowStep{Key: "plain", Count: 1}, "")
	r.expect("placeholders left without check-in", strings.HasSuffix(r.UserData(plain[0]), simkit.CheckInLine), true)

	r.RefuseNext(422, "invalid_input", "near web.first-token")
	_, err := r.provider.Grow(t.Context(), r.group, providers.GrowStep{Key: "refused", Count: 1, CheckIn: checkIn})
	r.expect("the token is scrubbed from "+fmt.Sprint(err), strings.Contains(fmt.Sprint(err), "near [redacted]"), true)

	r.set(`{"userData": "` + strings.Repeat("{{scaler.url}}", 2000) + `"}`)
	r.send(providers.GrowStep{Key: "large", Count: 1, CheckIn: checkIn}, providers.Permanent)
	r.expect("creates", r.count(simkit.Create), 4)
}
