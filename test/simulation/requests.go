package simulation

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/scaler/scaler/pkg/events"
)

const (
	shortTimeout = 8 * time.Second
	// longTTL outlasts all trouble, and forever the whole history.
	longTTL = 20 * time.Minute
	forever = 24 * time.Hour
	// atomicName is the claim whose every request is atomic.
	atomicName = "z"
)

func (g *Group) someNodes() []string {
	if live := g.Cloud.Live(); len(live) > 0 {
		return []string{pick(g.w, live...).ID, pick(g.w, live...).ID}[:pick(g.w, 1, 1, 2)]
	}
	return []string{"none"}
}

func (g *Group) sendWithOptions(request events.Request) {
	w := g.w
	request.Atomic, request.Clamp, request.DryRun = w.oneIn(5) || request.Name == atomicName, w.oneIn(5), w.oneIn(12)
	request.Timeout = pick(w, 0, 0, 0, shortTimeout)
	g.Send(request)
}

// resize sends a set, an add or a remove.
func (g *Group) resize() {
	w := g.w
	request := events.Request{Action: pick(w, events.Set, events.Add, events.Remove)}
	switch {
	case request.Action == events.Set:
		request.Size = w.random.IntN(g.Settings.Max + 1)
	case request.Action == events.Remove && w.oneIn(2):
		request.Nodes = g.someNodes()
	default:
		request.Count = 1 + w.random.IntN(3)
	}
	g.sendWithOptions(request)
}

// control sends a cancel, a pause or a resume.
func (g *Group) control() {
	w := g.w
	switch action, direction := pick(w, events.Cancel, events.Cancel, events.Pause, events.Resume), pick(w, "", events.Up, events.Down); action {
	case events.Cancel:
		g.Send(events.Request{Action: action, Request: fmt.Sprintf("r%d", len(g.stream)-w.random.IntN(2))})
	case events.Pause:
		g.Send(events.Request{Action: action, Direction: direction, TTL: pick(w, 5*time.Second, time.Minute)})
	default:
		g.Send(events.Request{Action: action, Direction: direction})
	}
}

// share sends one of the other actions, from one of two sources.
func (g *Group) share() {
	w := g.w
	request := events.Request{
		Action: pick(w, events.Claim, events.Claim, events.Claim, events.Release, events.Protect, events.Unprotect, events.Replace),
		Source: pick(w, events.DefaultSource, events.DefaultSource, "web"),
	}
	switch request.Action {
	case events.Claim:
		request.Name, request.Count, request.TTL = pick(w, "x", "y", atomicName), 1+w.random.IntN(3), pick(w, 20*time.Second, 2*time.Minute, longTTL, longTTL)
	case events.Release:
		request.Name, request.Nodes = pick(w, "x", "y", atomicName), pick(w, nil, nil, g.someNodes())
	case events.Protect:
		request.Nodes, request.TTL = g.someNodes(), pick(w, 20*time.Second, 5*time.Minute)
	case events.Unprotect:
		request.Nodes = g.someNodes()
	default:
		request.Nodes = pick(w, nil, g.someNodes())
	}
	g.sendWithOptions(request)
}

// giveBack releases a claim that has completed, and names the nodes that its result listed.
func (g *Group) giveBack() {
	claims := slices.DeleteFunc(slices.Clone(g.holds), func(h hold) bool { return h.request.Request.Action != events.Claim })
	if len(claims) == 0 {
		return
	}
	h := pick(g.w, claims...)
	request := events.Request{Action: events.Release, Source: h.request.Request.Source, Name: h.request.Request.Name}
	for _, node := range h.nodes {
		request.Nodes = append(request.Nodes, node.ID)
	}
	g.sendWithOptions(request)
}

// misbehave is a publisher that repeats itself, uses an id for other content, or sends what does not parse.
func (g *Group) misbehave() {
	if len(g.stream) == 0 || g.w.oneIn(5) {
		g.store(events.Request{}, errors.New("not JSON"))
		return
	}
	old := pick(g.w, g.stream...)
	if g.lapsed[old.Key.ID] {
		return
	}
	if request := old.Request; g.w.oneIn(3) {
		g.Send(events.Request{ID: request.ID, Source: request.Source, DryRun: request.DryRun, Action: events.Add, Count: 4})
	} else {
		g.store(request, old.Err)
	}
}

// eachRequest visits the valid requests that are the first with their id, in order.
func (g *Group) eachRequest(visit func(events.Request, events.Result)) {
	for _, message := range g.stream {
		if result := g.Results[message.Key.ID]; result.Sequence == message.Sequence && message.Err == nil {
			visit(message.Request, result)
		}
	}
}

// checkNoStall fails if a request ran out its default timeout, which is far longer than any trouble lasts.
func (g *Group) checkNoStall() {
	if g.strayed {
		// A claim that it took elsewhere holds it there.
		return
	}
	g.eachRequest(func(request events.Request, result events.Result) {
		if request.Timeout != 0 || request.Pool != "" || strings.Contains(result.Message, "was not ready after") || (result.Reason != events.Timeout && result.Reason != events.Expired) {
			return
		}
		// A claim may wait for room under max for as long as it lasts, and need not last long.
		if request.Action == events.Claim && (g.waitedForRoom(result) || slices.ContainsFunc(g.stream, func(r *message) bool {
			return r.Request.Action == events.Claim && r.Request.Name == request.Name && r.Request.TTL < longTTL
		})) {
			return
		}
		g.fatalf("Answered: request %s stalled: %s", result.ID, result.Message)
	})
}

func (g *Group) waitedForRoom(result events.Result) bool {
	return slices.ContainsFunc(g.events, func(e events.Event) bool {
		return e.ID == result.ID && strings.Contains(e.Message, "room for")
	})
}
