//go:build integration

package connectors

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/scaler/scaler/internal/front/connector"
	"github.com/scaler/scaler/internal/front/connector/gitea"
	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/rigs/realgitea"
)

// Each job notes its machine, and lasts until the file "go" exists, or the test is over. No runner of ours has all the labels of "other".
const workflow = `on: push
jobs:
  build:
    runs-on: vm
    strategy: {matrix: {n: [%s]}}
    steps:
      - run: echo "$MACHINE" >>'%[2]s/ran'; until [ -e '%[2]s/go' ] || [ ! -d '%[2]s' ]; do sleep 0.3; done
  other:
    runs-on: [vm, gpu]
    steps: [{run: "true"}]
`

func (s *site) pushJobs(server *realgitea.Server, count int) {
	var numbers []string
	for n := range count {
		numbers = append(numbers, fmt.Sprint(n))
	}
	proctest.Must(s, server.Push(s.Context(), fmt.Sprintf(workflow, strings.Join(numbers, ", "), s.dir)))
}

func (s *site) awaitPassed(server *realgitea.Server, count int) {
	s.Helper()
	s.until(fmt.Sprint(count, " jobs to pass"), func() bool {
		jobs, err := server.Jobs(s.Context())
		if slices.ContainsFunc(jobs, func(j realgitea.Job) bool { return j.Conclusion != "" && j.Conclusion != "success" }) {
			s.Fatalf("a job has failed: %+v", jobs)
		}
		return err == nil && len(slices.DeleteFunc(jobs, func(j realgitea.Job) bool { return j.Conclusion == "" })) == count
	})
}

func (s *site) awaitRunners(server *realgitea.Server, names ...string) {
	s.Helper()
	s.until(fmt.Sprint("no runner but ", names), func() bool {
		runners, err := server.Runners(s.Context())
		return err == nil && slices.EqualFunc(runners, names, func(r realgitea.Runner, name string) bool { return r.Name == name })
	})
}

// register makes a runner that has no machine.
func (s *site) register(server *realgitea.Server, name string) {
	system, err := gitea.New(gitea.Options{
		URL: server.URL, Scope: realgitea.Scope, Labels: []string{"vm"}, HTTP: http.DefaultClient,
		TokenFile: connector.SecretFile(filepath.Join(s.dir, "gitea.token")),
	})
	proctest.Must(s, err)
	_, err = system.Register(s.Context(), name)
	proctest.Must(s, err)
}

func TestGiteaRunsEveryJobOnceWhileAWorkerAndAGatewayAreKilled(t *testing.T) {
	t.Parallel()
	const jobs, most, spares = 20, 8, 2
	s := newSite(t)
	server := s.startGitea()
	s.configure("", fmt.Sprintf("groups:\n  ci: {max: 12, spares: %d}", spares))
	s.write("hook.secret", "the-webhook-secret")
	s.write("connectors.yaml", fmt.Sprintf(`connectors:
  forge: {kind: gitea, url: %q, scope: orgs/acme, tokenFile: gitea.token, webhookSecretFile: hook.secret, group: ci, labels: [vm], max: %d, shrinkDelay: 2s}`,
		server.URL, most))
	proctest.Must(t, server.Hook(t.Context(), s.url+"/v1/connectors/forge/webhook", "the-webhook-secret"))
	s.register(server, "forge-of-somebody-else")
	s.register(server, connector.Settings{Name: "forge", Group: "ci", Namespace: "scale"}.RunnerPrefix()+"gone")
	worker, gateway := s.startWorker(), s.startGateway()
	s.awaitSpares("ci", spares)
	s.startGateway()

	s.pushJobs(server, jobs)
	s.until("the first job", func() bool { return s.read("ran") != "" })
	gateway.Kill()
	s.until("as many jobs as max allows", func() bool { return len(strings.Fields(s.read("ran"))) >= most })
	if status, err := s.Client.Status(t.Context(), "ci"); err != nil || len(status.Claims) != 1 || status.Claims[0].Count != most {
		t.Errorf("the claims: %+v, %v", status.Claims, err)
	}
	var reusable struct{ Token string }
	proctest.Must(t, server.Call(t.Context(), http.MethodPost, realgitea.Scope+"/actions/runners/registration-token", "", &reusable))
	s.expectOnNoMachine(reusable.Token, server.Token)

	narrow, err := server.NewToken(t.Context(), "write:organization")
	proctest.Must(t, err)
	s.write("gitea.token", narrow)
	// Machines finish while no worker hears them.
	worker.Kill()
	s.write("go", "")
	s.startWorker()

	s.awaitPassed(server, jobs)
	s.awaitSpares("ci", spares)
	s.awaitRunners(server, "forge-of-somebody-else")
	if ran := strings.Fields(s.read("ran")); len(ran) != jobs || len(slices.Compact(slices.Sorted(slices.Values(ran)))) != jobs {
		t.Errorf("the jobs ran on %v", ran)
	}
	s.expectNoneLogged(server.Token, narrow, reusable.Token, "the-webhook-secret")
}

// expectOnNoMachine searches the bootstrap data and the runners' registrations.
func (s *site) expectOnNoMachine(secrets ...string) {
	searched := 0
	for _, dir := range []string{s.dir, s.bin} {
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && (entry.Name() == "bootstrap" || entry.Name() == ".runner") {
				text, _ := os.ReadFile(path)
				if searched++; slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(string(text), secret) }) {
					s.Errorf("%s has a reusable token", path)
				}
			}
			return nil
		})
	}
	if searched == 0 {
		s.Error("no machine's files were found")
	}
}
