package slurm

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/scalertest"
)

// Freed machines would stay warm and sold-out claims would wait, both for longer than any test.
const workerConfig = `
defaults: {max: 10, pollInterval: 20ms, scaleDownDelay: 1h, retry: {initial: 1h, max: 1h}}
accounts:
  dev: {provider: local, dir: ./nodes}
groups:
  cpu:
    spec:
      start: &start >-
        sed '1s/{/{"addresses":["192.0.2.7"],/' "$SCALER_NODE_FILE" >"$SCALER_NODE_DIR/file" && mv "$SCALER_NODE_DIR/file" "$SCALER_NODE_FILE"
  empty: {spec: {stock: 0}}
  spare: {spec: {stock: 0}, fallbacks: [{instanceType: other, stock: 5}]}
  member: {spec: {start: *start}}
  slow: {spec: {bootTime: 1h}}
  closed: {sources: {web: {}}}
pools:
  pool: {groups: [empty, member]}
  dry: {groups: [empty], retry: {initial: 1h, max: 1h}}
`

const (
	rising = "State=ALLOCATED+CLOUD+NOT_RESPONDING+POWERING_UP SlurmdStartTime=None"
	busy   = "State=ALLOCATED+CLOUD SlurmdStartTime=100 Comment=was State=POWERED_DOWN"
	down   = "State=IDLE+CLOUD+POWERED_DOWN SlurmdStartTime=100"
	again  = "State=ALLOCATED+CLOUD+NOT_RESPONDING+POWERING_UP SlurmdStartTime=100"
)

// site is a real scaler, and a Slurm that shows what it is told to.
type site struct {
	*Cluster
	t   *testing.T
	env *scalertest.Env
	dir string
}

func start(t *testing.T) *site {
	t.Parallel()
	s := &site{t: t, env: scalertest.Start(t, scalertest.Options{Config: workerConfig}), dir: t.TempDir()}
	scontrol, _ := filepath.Abs("testdata/scontrol")
	settings, err := load(t, s.dir, fmt.Sprintf(`{scontrol: %q, slurmConf: slurm.conf, nodes: {"c[1-3]": cpu, "p[01-02]": pool,
		e1: empty, d1: dry, f1: spare, s1: slow, x1: closed, u1: typo}}`, scontrol))
	s.must(err)
	s.Cluster = &Cluster{Settings: settings, Scaler: s.env.Client, Patience: 20 * time.Second, Log: zerolog.New(zerolog.NewTestWriter(t))}
	s.write("config", "BOOT_TIME = 1\nResumeTimeout = 600 sec\n")
	return s
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) write(file, text string) {
	s.must(os.WriteFile(filepath.Join(s.dir, "new"), []byte(text), 0o600))
	s.must(os.Rename(filepath.Join(s.dir, "new"), filepath.Join(s.dir, file)))
}

// show takes hostlists and their states in turn.
func (s *site) show(pairs ...string) {
	var text strings.Builder
	for pair := range slices.Chunk(pairs, 2) {
		for _, name := range hosts(pair[0]) {
			fmt.Fprintf(&text, "NodeName=%s NodeAddr=%[1]s NodeHostName=%[1]s %s\n", name, pair[1])
		}
	}
	s.write("nodes", text.String())
}

func hosts(hostlist string) []string {
	names, _ := Expand(hostlist)
	return names
}

func (s *site) resume(hostlist string) error  { return s.Resume(s.t.Context(), hosts(hostlist)) }
func (s *site) suspend(hostlist string) error { return s.Suspend(s.t.Context(), hosts(hostlist)) }

// updates returns those since the last call.
func (s *site) updates() string {
	text, _ := os.ReadFile(filepath.Join(s.dir, "updates"))
	s.write("updates", "")
	return string(text)
}

// claims returns a group's, once all that was sent to it is decided.
func (s *site) claims(group string) map[string]events.ClaimStatus {
	s.t.Helper()
	_, err := s.Scaler.Do(s.t.Context(), group, events.Request{Action: events.Release, Name: "barrier"})
	s.must(err)
	status, err := s.Scaler.Status(s.t.Context(), group)
	s.must(err)
	claims := map[string]events.ClaimStatus{}
	for _, claim := range status.Claims {
		claims[claim.Name] = claim
	}
	return claims
}

func (s *site) machine(group, name string) string {
	s.t.Helper()
	claim := s.claims(group)[name]
	if len(claim.Nodes) != 1 || claim.Source != "slurm" || time.Until(claim.ExpiresAt) < claimLife-time.Hour {
		s.t.Fatalf("%s has the claim %+v", name, claim)
	}
	return claim.Nodes[0]
}

func (s *site) await(group string, wanted func(events.Status) bool) {
	s.t.Helper()
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		status, err := s.Scaler.Status(s.t.Context(), group)
		if s.must(err); wanted(status) {
			return
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("%s stays %+v", group, status)
		}
	}
}

func sized(n int) func(events.Status) bool {
	return func(status events.Status) bool { return status.Size == n }
}

func TestALifeWithEveryCallRepeated(t *testing.T) {
	s := start(t)
	const all = "c[1-2],p01,f1"
	s.show(all, rising)
	second := make(chan error)
	go func() { second <- s.resume(all) }()
	s.must(errors.Join(s.resume(all), <-second))
	c1, p01, updates := s.machine("cpu", "c1"), s.machine("pool", "p01"), s.updates()
	mentions(t, errors.New(updates), "NodeName=c1 NodeAddr=192.0.2.7 NodeHostname="+c1, "NodeName=p01 NodeAddr=192.0.2.7 NodeHostname="+p01,
		"NodeName=f1 NodeHostname="+s.machine("spare", "f1"))

	s.must(s.resume(all))
	s.show(all, busy)
	s.must(errors.Join(s.resume(all), s.Sync(t.Context())))
	if s.machine("cpu", "c1") != c1 || s.machine("pool", "p01") != p01 {
		t.Error("a repeat changed a machine")
	}
	s.await("cpu", sized(2))

	s.show(all, "State=IDLE+CLOUD+POWERING_DOWN")
	s.must(errors.Join(s.suspend(all), s.suspend(all), s.resume(all)))
	for _, group := range []string{"cpu", "member", "spare"} {
		if s.await(group, sized(0)); len(s.claims(group)) > 0 {
			t.Errorf("%s has claims left", group)
		}
	}
}

func TestANameGetsAFreshMachineAfterALostSuspend(t *testing.T) {
	s := start(t)
	var used []string
	for _, next := range []func(){
		func() { s.show("c1,p01", rising) },
		func() { s.show("c1,p01", again) },
		func() { s.write("config", "BOOT_TIME = 2\nResumeTimeout = 600 sec\n") },
		func() { s.write("config", "BOOT_TIME = 2\nResumeTimeout = 0 sec\n") },
	} {
		next()
		// The suspend is that of the life before.
		s.must(errors.Join(s.resume("c1,p01"), s.suspend("c1,p01")))
		for _, machine := range []string{s.machine("cpu", "c1"), s.machine("pool", "p01")} {
			if slices.Contains(used, machine) {
				t.Fatalf("%s serves again, after %v", machine, used)
			}
			used = append(used, machine)
		}
	}
	s.await("cpu", sized(1))
	s.await("member", sized(1))
}

func TestOnlyWhatSlurmShowsIsReleased(t *testing.T) {
	s := start(t)
	s.show("c[1-3],p01", rising)
	s.must(s.resume("c[1-3],p01"))

	s.write("nodes", "nonsense")
	mentions(t, s.suspend("c1"), "nonsense")
	s.must(os.Remove(filepath.Join(s.dir, "nodes")))
	mentions(t, s.Sync(t.Context()), "scontrol --all")
	if claims := s.claims("cpu"); len(claims) != 3 {
		t.Fatalf("a failed read left %v", claims)
	}

	s.show("c1", busy, "c2", down, "p01", "State=DOWN+CLOUD+POWERED_DOWN Reason=ResumeTimeout reached", "p02", "State=DOWN+CLOUD+POWERED_DOWN Reason=mine")
	s.updates()
	mentions(t, s.Sync(t.Context()), "[c3]: claimed, but not shown")
	if updates := s.updates(); !strings.Contains(updates, "NodeName=p01 State=RESUME") || strings.Contains(updates, "p02") {
		t.Errorf("updates: %s", updates)
	}
	s.await("member", sized(0))
	s.machine("cpu", "c3")
	s.must(s.suspend("c3"))
	s.await("cpu", sized(1))
	s.machine("cpu", "c1")
}

func TestNodesThatGetNoMachineFailAtOnce(t *testing.T) {
	s := start(t)
	const all = "c1,e1,d1,x1,u1,stranger"
	s.show(all, rising)
	if err := s.resume(all); !errors.Is(err, ErrFailed) {
		t.Errorf("resume: %v", err)
	}
	const forced = " State=POWER_DOWN_FORCE Reason=scaler: "
	updates := s.updates()
	mentions(t, errors.New(updates), "e1"+forced+"out_of_stock", "d1"+forced+"out_of_stock", "x1"+forced+"forbidden", "u1"+forced+"unknown group", "stranger"+forced)
	if s.machine("cpu", "c1"); strings.Contains(updates, "c1"+forced) {
		t.Errorf("c1 was failed too: %s", updates)
	}
	for _, group := range []string{"dry", "empty"} {
		s.await(group, func(status events.Status) bool { return len(status.Claims) == 0 })
	}

	s.env.Conn.Close()
	s.Patience = 50 * time.Millisecond
	s.show("c2", rising)
	mentions(t, s.resume("c2"), "read scaler's claims")
	mentions(t, errors.New(s.updates()), "c2"+forced)
}

func TestALateFailureLeavesTheNextLifeAlone(t *testing.T) {
	s := start(t)
	s.show("s1", rising)
	first := make(chan error)
	go func() { first <- s.resume("s1") }()
	var request string
	s.await("slow", func(status events.Status) bool {
		for _, open := range status.Open {
			request = open.ID
		}
		return request != ""
	})
	// Once a step has run, resume's own is over.
	s.must(s.Sync(t.Context()))
	s.show("s1", again)
	_, err := s.Scaler.Do(t.Context(), "slow", events.Request{Action: events.Cancel, Source: "slurm", Request: request})
	s.must(errors.Join(err, <-first))
	if updates := s.updates(); updates != "" {
		t.Errorf("updates: %s", updates)
	}
}

func TestCheck(t *testing.T) {
	s := start(t)
	s.show("c[1-2],p[01-02],e1,d1,f1,s1,x1,u1,stranger", down, "login", "State=IDLE")
	s.write("config", "ResumeTimeout = 60 sec\nResumeFailProgram = (null)\n")
	err := s.Check(t.Context())
	mentions(t, err, "no ResumeFailProgram", "[stranger]: cloud nodes of no group", "[c3]: in nodes", `unknown group "typo"`, "group closed: forbidden")
	if err == nil || strings.Count(err.Error(), "\n") != 4 {
		t.Errorf("other faults too: %v", err)
	}
	for item, err := range s.Scaler.History(t.Context(), client.HistoryQuery{Group: "cpu"}) {
		t.Errorf("a check made %+v, %v", item.Entry, err)
	}
}
