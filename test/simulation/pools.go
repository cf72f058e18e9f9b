package simulation

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/internal/runtime/loop"
	"github.com/scaler/scaler/pkg/events"
)

// AddPool adds a pool of some groups. Its cloud stays empty.
func (w *World) AddPool(name string, members ...*Group) *Group {
	p := w.AddGroup(name, Naming)
	s := &p.Settings
	s.Account, s.Provider, s.Home, s.Max, s.Specs = settings.PoolAccount, settings.PoolProvider, settings.PoolProvider, 0, []settings.Spec{{}}
	for _, g := range members {
		s.Members, s.Max = append(s.Members, g.name), s.Max+g.Settings.Max
	}
	return p
}

func (k *worker) Load(_ context.Context, kind store.Kind, name string) (store.Record, error) {
	for _, g := range k.w.groups {
		if kind == store.Groups && g.name == name {
			g.flush()
		}
		if record, stored := g.state[subjectOf(kind, name)]; stored {
			return record, k.err()
		}
	}
	return store.Record{}, k.err()
}

func (k *worker) Results(_ context.Context, keys []events.Key) (map[string]events.Result, error) {
	results := map[string]events.Result{}
	for _, key := range keys {
		if result, found := k.w.group(key.Group).Results[key.ID]; found {
			results[key.ID] = result
		}
	}
	return results, k.wait(Latency / 10)
}

// Forward may store a request late, or twice, and may stop after any.
func (k *worker) Forward(_ context.Context, requests []loop.Forwarded) error {
	for _, forwarded := range requests {
		var request events.Request
		if err := cmp.Or(k.pass(pastFence), json.Unmarshal(forwarded.Body, &request)); err != nil {
			return err
		}
		send := func() { k.w.group(forwarded.Group).Send(request) }
		if !k.w.calm && k.w.oneIn(20) {
			k.w.after(pick(k.w, 0, time.Second, time.Minute), send)
			return nats.ErrTimeout
		}
		send()
		if err := k.pass(afterCall); err != nil {
			return err
		}
	}
	return k.wait(Latency / 10)
}

// Interrupt has the cloud take a machine back in a while. With warn, it says so now.
func (g *Group) Interrupt(m *Machine, warn bool) {
	g.note("the cloud is to take %s back, with a warning: %t", m.ID, warn)
	m.hurt = true
	if m.warned = m.warned || warn; warn {
		for _, k := range g.w.running() {
			k.do(func() { k.loops.Warn(g.name, m.ID) })
		}
	}
	g.w.after(2*time.Minute, func() {
		if m.Live() {
			m.interrupted = true
			g.Cloud.DeleteOutside(m)
		}
	})
}

// pooling fills claims from two or three groups, which sell out, fail and lose machines.
func pooling(g *Group) ([]func(), func()) {
	w, members := g.w, []*Group{g}
	g.Settings.Limits = settings.Resources{}
	for _, suffix := range []string{"2", "3"}[:1+w.random.IntN(2)] {
		members = append(members, w.randomGroup(g.name+suffix, 0))
	}
	p := w.AddPool("pool-"+g.name, members...)
	// A pool reads its members all the time, which would be slow to play.
	p.Settings.PollInterval = time.Minute
	moves := slices.Repeat([]func(){p.sharePool}, 4*len(members))
	for _, g := range members {
		s := &g.Settings
		s.SingleUse, s.Spares, s.ResyncInterval, s.Schedules = w.oneIn(2), pick(w, 0, 0, 1), 15*time.Minute, nil
		if !g.Cloud.counts() && w.oneIn(3) {
			g.CheckIn(80 * time.Second)
		}
		moves = append(moves, g.upsetCall, g.breakCloud, g.breakCloud, g.takeBack, pick(w, g.giveWork, g.control, g.claimAnyhow, g.finishSome))
	}
	return moves, func() {
		p.checkNoStall()
		for _, g := range members {
			if claims := g.Record().Demand.Claims(); len(claims) > 0 {
				g.fatalf("Accounted: the claim %s outlasts every claim of the pool", claims[0].Name)
			}
		}
	}
}

// sharePool sends a pool one of the actions that it takes.
func (g *Group) sharePool() {
	w := g.w
	request := events.Request{
		Action: pick(w, events.Claim, events.Claim, events.Claim, events.Claim, events.Release, events.Cancel), Source: pick(w, events.DefaultSource, "web"),
		Name: pick(w, "u", "u", "v"), Timeout: pick(w, 0, 0, 0, shortTimeout), DryRun: w.oneIn(15),
	}
	switch request.Action {
	case events.Claim:
		request.Count, request.TTL, request.Atomic = 1+w.random.IntN(6), pick(w, 20*time.Second, 2*time.Minute, longTTL, longTTL), w.oneIn(5)
		request.Clamp = w.oneIn(8)
	case events.Cancel:
		request.Name, request.Request = "", "r"+string(rune('1'+w.random.IntN(9)))
	default:
		request.Nodes = pick(w, nil, nil, w.group(pick(w, g.Settings.Members...)).someNodes())
	}
	g.Send(request)
}

func (g *Group) takeBack() {
	if live := g.Cloud.Live(); len(live) > 0 && !g.Cloud.counts() {
		g.Interrupt(pick(g.w, live...), !g.w.oneIn(3))
	}
}

func (g *Group) finishSome() {
	if live := g.Cloud.Live(); len(live) > 0 {
		if m := pick(g.w, live...); m.token != "" && past(m.Boots, g.w.Now) {
			g.Finish(m)
		}
	}
}

// checkShares fails if the members' shares of a claim, as this group is about to save its own, come to more than the
// claim has asked for since those shares were last within it.
func (g *Group) checkShares(claims []*demand.Claim) {
	for _, claim := range claims {
		if claim.Share.Pool == "" {
			continue
		}
		p, total, most := g.w.group(claim.Share.Pool), claim.Count, 0
		for _, name := range p.Settings.Members {
			if other := g.w.group(name); other != g {
				if share := other.Record().Demand.Named(claim.Source, claim.Name, p.name); share != nil {
					total += share.Count
				}
			}
		}
		for _, m := range p.stream {
			if r := m.Request; r.Action == events.Claim && r.Source == claim.Source && r.Name == claim.Name {
				most = max(most, r.Count)
			}
		}
		if total > most {
			g.fatalf("Once: the pool's claim %s has %d nodes in all, and never asked for more than %d", claim.Name, total, most)
		}
	}
}

// checkPooled is checkHonest for a pool.
func (g *Group) checkPooled(request events.Request, result events.Result) {
	groups := map[string]bool{}
	for _, node := range result.Nodes {
		member := g.w.group(node.Group)
		m := member.Cloud.Machine(node.ID)
		if m.given, groups[node.Group] = true, true; m.Dud || !past(m.Boots, result.Time) {
			g.fatalf("Honest: %s reports %s of %s as ready, and it never was", result.ID, node.ID, node.Group)
		}
		member.serve(m, request.Source, request.Name)
	}
	// A done, or a later request, may have made the claim smaller meanwhile.
	alone := !slices.ContainsFunc(g.stream, func(m *message) bool { return m.Request.Name == request.Name && m.Sequence != result.Sequence })
	if done := g.w.hasTokens; alone && request.Action == events.Claim && result.Outcome == events.Completed &&
		((!request.Clamp && !done && result.NodeCount != request.Count) || (request.Atomic && len(groups) > 1)) {
		g.fatalf("Honest: %s completed with %d of %d nodes, in %d groups", result.ID, result.NodeCount, request.Count, len(groups))
	}
}
