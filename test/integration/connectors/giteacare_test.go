//go:build integration

package connectors

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/rigs/realgitea"
)

// Gitea itself would delete the busy runner.
func TestGiteaKeepsABusyMachineButNotACancelledOneAndCheckNamesEachMistake(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	server := s.startGitea()
	s.configure("", "groups:\n  ci: {max: 4}\n  plain: {max: 1, reuse: always}\n  strict: {max: 1, sources: {forge: {actions: [claim, release]}}}")
	good := fmt.Sprintf(`connectors: {forge: {kind: gitea, url: %q, scope: orgs/acme, tokenFile: gitea.token, group: ci, labels: [vm], max: 1, poll: 300ms, shrinkDelay: 1s}}`, server.URL)
	s.write("connectors.yaml", good)
	s.startWorker()
	s.startGateway()
	s.pushJobs(server, 1)

	reader, err := server.NewToken(t.Context(), "read:organization")
	proctest.Must(t, err)
	s.write("reader.token", reader)
	s.write("wrong.token", strings.Repeat("ab", 20))
	for _, c := range []struct {
		right, wrong string
		code         int
		said         string
	}{
		{"", "", 0, "forge: ok"},
		{"orgs/acme", "repos/acme/shop", 0, "forge: ok"},
		{"orgs/acme", "admin", 0, "forge: ok"},
		{"orgs/acme", "user", 0, "forge: ok"},
		{server.URL, server.URL + "/acme", 1, "forge: url: no Gitea answers"},
		{server.URL, s.url, 1, "forge: url: no Gitea answers"},
		{"orgs/acme", "orgs/acne", 1, "forge: scope: Gitea has no orgs/acne"},
		{"gitea.token", "wrong.token", 1, "forge: tokenFile: Gitea does not accept"},
		{"gitea.token", "reader.token", 1, "write:organization"},
		{"group: ci", "group: cj", 1, `no worker has served a group or pool named "cj"`},
		{"group: ci", "group: plain", 1, "give group plain these: reuse: never"},
		{"group: ci", "group: strict", 1, "must let forge claim, release and remove"},
	} {
		s.write("tried.yaml", strings.Replace(good, c.right, c.wrong, 1))
		check := proctest.Run(t, c.code, s.command("scaler-publisher", "check", "--connectors", "tried.yaml"))
		if s.programs = append(s.programs, check); !strings.Contains(check.Stderr(), c.said) {
			t.Errorf("with %s: %s", c.wrong, check.Stderr())
		}
	}

	s.until("the job", func() bool { return s.read("ran") != "" })
	busy := strings.TrimSpace(s.read("ran"))
	result, err := s.Client.Do(proctest.Context(t), "ci", events.Request{Action: events.Remove, Source: "forge", Nodes: []string{busy}})
	if err != nil || result.Reason != events.Blocked {
		t.Fatalf("removing the busy machine: %+v, %v", result, err)
	}
	// A second push cancels the first run, whose runner does not notice.
	s.pushJobs(server, 1)
	s.until("the next job", func() bool { return len(strings.Fields(s.read("ran"))) == 2 })
	s.write("go", "")
	s.until("it to pass", func() bool {
		jobs, _ := server.Jobs(t.Context())
		return slices.ContainsFunc(jobs, func(j realgitea.Job) bool { return j.Conclusion == "success" })
	})
	s.awaitSpares("ci", 0)
	s.awaitRunners(server)
	s.expectNoneLogged(server.Token, reader, s.read("wrong.token"))
}
