package rollcall

import (
	"errors"
	"testing"
	"time"

	"github.com/scaler/scaler/internal/base/nodetoken"
	"github.com/scaler/scaler/internal/broker/nodecall"
	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/internal/core/steps"
)

const timeout = 2 * time.Minute

// rig is a register of one spare, n1, which may have been given the token a or b.
type rig struct {
	*Register
	b       *books.Books
	node    *fleet.Node
	now     time.Time
	answers []nodecall.Answer
}

func digestOf(token string) string { return nodetoken.Digest(nodetoken.Proof(token)) }

func newRig() *rig {
	r := &rig{b: books.New("g"), now: time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)}
	r.b.Settings = &settings.Settings{Specs: []settings.Spec{{}}, CheckIn: settings.CheckIn{URL: "https://gateway", Timeout: timeout}}
	r.node = &fleet.Node{Phase: fleet.Spare, CheckIn: fleet.Heard, Tokens: []string{digestOf("a"), digestOf("b")}}
	r.node.ID = "n1"
	r.b.Fleet.Load([]*fleet.Node{r.node})
	r.b.Steps.All = []*steps.Step{{Tokens: [][]string{{digestOf("early")}}}}
	r.Register = New(r.b, r.now)
	return r
}

func (r *rig) call(kind nodecall.Kind, token string) (held *Waiting, news bool) {
	return r.Hear(nodecall.Call{Kind: kind, Proof: nodetoken.Proof(token), Wait: time.Second}, r.now, func(a nodecall.Answer) { r.answers = append(r.answers, a) })
}

func (r *rig) pass(span time.Duration, probe error) {
	for end := r.now.Add(span); r.now.Before(end); {
		r.now = r.now.Add(r.Pace())
		r.Sweep(func() time.Time { return r.now }, func() error { return probe })
	}
}

func TestVerdicts(t *testing.T) {
	r := newRig()
	for _, c := range []struct {
		token string
		want  nodecall.Verdict
	}{{"stranger", nodecall.Unknown}, {"early", nodecall.Later}, {"b", nodecall.Known}, {"a", nodecall.Unknown}, {"b", nodecall.Known}} {
		if _, news := r.call(nodecall.CheckIn, c.token); news || r.answers[len(r.answers)-1].Verdict != c.want {
			t.Errorf("%s: got %+v and news %t, want %s and none", c.token, r.answers[len(r.answers)-1], news, c.want)
		}
	}
}

func TestAClaimAndADoneAreToldOnlyOnceTheyAreSaved(t *testing.T) {
	r := newRig()
	held, _ := r.call(nodecall.AwaitClaim, "a")
	r.b.Fleet.Give(r.node, r.b.Demand.Add(&demand.Claim{Serial: 1, Source: "ci", Name: "job"}).Holder())
	if r.call(nodecall.CheckIn, "a"); len(r.answers) != 1 || r.answers[0].Claim != "" {
		t.Fatalf("before the save: %+v", r.answers)
	}
	r.Follow(r.b, []*fleet.Node{r.node})
	if r.GiveUp(held); len(r.answers) != 2 || r.answers[1].Claim != "job" {
		t.Fatalf("after the save: %+v", r.answers)
	}

	held, news := r.call(nodecall.Done, "a")
	if r.GiveUp(held); !news || r.answers[2].Verdict != nodecall.Later || len(r.Report().Done)+len(r.Report().Done) != 2 {
		t.Fatalf("an unsaved done: %+v and %+v", r.answers, r.Report())
	}
	r.call(nodecall.Done, "a")
	r.b.Fleet.Retract(r.node, fleet.Done)
	if r.Follow(r.b, []*fleet.Node{r.node}); !r.answers[3].Draining || len(r.Report().Done) != 0 {
		t.Fatalf("a saved done: %+v and %+v", r.answers, r.Report())
	}
}

func TestSilenceStartsAfreshAfterAFailedProbeOrAStall(t *testing.T) {
	for name, outage := range map[string]func(*rig){
		"probe": func(r *rig) { r.pass(time.Second, errors.New("no responders")) },
		"stall": func(r *rig) { r.now = r.now.Add(timeout); r.pass(time.Second, nil) },
	} {
		r := newRig()
		r.call(nodecall.CheckIn, "a")
		r.pass(timeout-r.Pace(), nil)
		outage(r)
		if r.pass(timeout-r.Pace(), nil); len(r.Report().Silent) != 0 || r.Report().Late != 1 {
			t.Errorf("%s: too soon: %+v", name, r.Report())
		}
		if r.pass(r.Pace(), nil); len(r.Report().Silent) != 1 {
			t.Errorf("%s: too late: %+v", name, r.Report())
		}
	}
}
