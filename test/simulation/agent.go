package simulation

import (
	"regexp"
	"time"

	"github.com/scaler/scaler/internal/base/nodetoken"
	"github.com/scaler/scaler/internal/broker/nodecall"
	"github.com/scaler/scaler/internal/core/settings"
)

// This file is the agents on the machines, and the gateway that they call.

// agentRetry is how long an agent waits for an answer before it calls again.
const agentRetry = 5 * time.Second

var tokenShape = regexp.MustCompile(`\.[0-9a-f]{32}`)

// CheckIn has new nodes check in, and replaces those that fall silent.
func (g *Group) CheckIn(timeout time.Duration) {
	g.Settings.CheckIn, g.Settings.MaxUnhealthy = settings.CheckIn{URL: "https://gateway", Timeout: timeout}, &settings.Share{N: 20, Percent: true}
	g.w.hasTokens = true
}

// runAgent has a machine call now and then, for as long as it exists.
func (g *Group) runAgent(m *Machine, wait time.Duration) {
	g.w.after(wait, func() {
		if !m.exists(g.w.Now) {
			return
		}
		next, kind := agentRetry, nodecall.AwaitClaim
		if m.saidDone {
			kind = nodecall.Done
		}
		if !m.hung && !m.Dud && !m.Stopped {
			g.Call(m, nodecall.Call{Kind: kind}, func(answer nodecall.Answer) { next = max(next, answer.Interval) })
		}
		g.w.after(2*Latency, func() { g.runAgent(m, next-2*Latency) })
	})
}

// Call is a machine's call through the gateway. It may get no answer.
func (g *Group) Call(m *Machine, call nodecall.Call, reply func(nodecall.Answer)) {
	call.Proof = nodetoken.Proof(m.token)
	g.w.passOn(g.name, call, func(answer nodecall.Answer) {
		switch {
		case answer.Verdict == nodecall.Known && answer.Node.ID != m.ID:
			if g.Cloud.surplus == 0 {
				g.fatalf("%s speaks for %s", m.ID, answer.Node.ID)
			}
			// A late call has made two machines for one slot, and the wrong one called first.
			twin := g.Cloud.Machine(answer.Node.ID)
			twin.token, twin.hurt = m.token, true
		case answer.Verdict == nodecall.Unknown && m.Live() && m.given && g.fresh+g.Cloud.surplus == 0:
			g.fatalf("%s is at work, and its token is refused", m.ID)
		case answer.Claim != "":
			g.serve(m, answer.Source, answer.Claim)
		}
		reply(answer)
	})
}

func (w *World) passOn(group string, call nodecall.Call, reply func(nodecall.Answer)) {
	if w.GatewayDown {
		return
	}
	for _, k := range w.running() {
		k.do(func() {
			if k.sure() {
				k.loops.NodeCall(group, call, reply)
			}
		})
	}
}

// Hang stops a machine's agent, or starts it again.
func (g *Group) Hang(m *Machine, hung bool) {
	g.note("%s hangs: %t", m.ID, hung)
	if hung && !m.hung {
		m.hungSince = g.w.Now
	}
	m.hung, m.hurt = hung, m.hurt || g.hurt(m)
}

// Stop powers a machine off, or on again.
func (g *Group) Stop(m *Machine, stopped bool) {
	g.note("%s is stopped: %t", m.ID, stopped)
	m.Stopped, m.hurt = stopped, true
}

// Finish has a machine say that it is done, now and until it is gone.
func (g *Group) Finish(m *Machine) {
	g.note("%s says that it is done", m.ID)
	m.saidDone = true
	g.Call(m, nodecall.Call{Kind: nodecall.Done}, func(nodecall.Answer) {})
}

// hurt reports whether a machine has ever given cause to take it for unhealthy. Its last call may be a whole interval
// older than its hanging, and its next one a retry later than its waking.
func (g *Group) hurt(m *Machine) bool {
	checkIn := g.Settings.CheckIn
	return m.hurt || m.Dud || (m.hung && g.w.Now.Sub(m.hungSince) >= min(checkIn.Timeout-checkIn.Interval(), g.Settings.BootTimeout/2)-2*agentRetry)
}

// serve notes that a claim's source, or the machine itself, has been told that the claim holds it.
func (g *Group) serve(m *Machine, source, claim string) {
	name := source + "/" + claim
	if g.Settings.SingleUse && m.served != "" && m.served != name && g.fresh == 0 {
		g.fatalf("served two claims: %s, for %s and %s", m.ID, m.served, name)
	}
	m.served = name
}
