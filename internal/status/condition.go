package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/scaler/scaler/pkg/events"
)

// A condition's word is its group's state, unless one of these says more.
const (
	wordUnreadable = "unreadable"
	wordUnserved   = "unserved"
	wordHeld       = "held"
	wordDegraded   = "degraded"
	wordShort      = "short"
	wordPaused     = "paused"
)

// requestFailed is the only kind of trouble whose message comes from a source's request.
const requestFailed = "request_failed"

// WorstFirst has every word of a condition.
var WorstFirst = []string{
	string(events.StateFailing), wordHeld, wordUnreadable, wordUnserved, wordDegraded, wordShort, wordPaused,
	string(events.StateUpdating), string(events.StateScaling), string(events.StatePending), string(events.StateStable),
}

// Condition is the one judgement of a group's health. It needs no table.
func (g *Group) Condition(served bool, now time.Time) events.Condition {
	condition := events.Condition{Troubles: g.troubles(served, now)}
	condition.Healthy = !slices.ContainsFunc(condition.Troubles, func(t events.Trouble) bool { return !t.Minor })
	switch {
	case condition.Healthy && g.Paused:
		condition.Word = wordPaused
	case condition.Healthy:
		condition.Word = string(g.State)
	case slices.Contains(WorstFirst, condition.Troubles[0].Kind):
		condition.Word = condition.Troubles[0].Kind
	case g.State == events.StateFailing:
		condition.Word = string(g.State)
	default:
		condition.Word = wordDegraded
	}
	return condition
}

func (g *Group) troubles(served bool, now time.Time) (troubles []events.Trouble) {
	if g.Unreadable != nil {
		return []events.Trouble{{Kind: wordUnreadable, Message: strings.TrimPrefix(g.Unreadable.Error(), "group "+g.Group+": ")}}
	}
	add := func(kind, message string) { troubles = append(troubles, events.Trouble{Kind: kind, Message: message}) }
	health, lastError := g.Health, cmp.Or(g.LastError, &events.ErrorStatus{Message: "its provider's calls fail"}).Message
	if !served {
		add(wordUnserved, "no live worker has this group in its configuration")
	}
	if g.Held {
		add(wordHeld, lastError)
	}
	if health.NoGateway {
		add("no_gateway", "no gateway passes check-ins on, so new nodes cannot become ready and silence does not count")
	}
	if health.Braked {
		add("braked", "the brake is on: more nodes are silent or unhealthy than maxUnhealthy allows, so none is replaced")
	}
	// Any refusal has a spec passed over, and only the error says whether that was for stock.
	marks := g.soldOut(now)
	noSpec := g.Specs > 0 && len(marks) >= g.Specs
	refused := noSpec && g.LastError != nil && g.LastError.Reason != events.OutOfStock
	if noSpec && !refused {
		names := make([]string, len(marks))
		for i, mark := range marks {
			names[i] = mark.Spec
		}
		add("sold_out", "every spec is sold out: "+strings.Join(names, "; "))
	}
	if !health.NextBoot.IsZero() {
		add("failed_boots", fmt.Sprintf("%d boots in a row have failed; mend the image, then send resume", health.FailedBoots))
	}
	// Those above can be all that makes a state failing.
	explained := g.Held || health.NoGateway || health.Braked || !health.NextBoot.IsZero()
	if (refused && !g.Held) || (g.State == events.StateFailing && (!explained || (g.Cloud.Failing && !g.Held))) {
		add("provider", lastError)
	}
	if health.RollHalted {
		add("roll_halted", fmt.Sprintf("the roll to epoch %d has halted; mend the cause, then send replace", g.Epoch))
	} else if health.RollFailures > 0 {
		add("roll_failing", fmt.Sprintf("new nodes of epoch %d keep failing: %s", g.Epoch, lastError))
	}
	if health.FailedRemovals > 0 {
		add("removal_failing", "the removal of "+nodes(health.FailedRemovals)+" keeps failing")
	}
	if health.Silent > 0 {
		add("silent", nodes(health.Silent)+" stopped checking in")
	}
	if sick := health.Unhealthy - health.Silent; sick > 0 {
		add("unhealthy_nodes", "the provider shows "+nodes(sick)+" as stopped or failed")
	}
	if g.LastFailed != nil {
		add(requestFailed, describeFailure(g.LastFailed))
	}
	if g.State == events.StateStable && !g.Paused && g.Ready < g.Target {
		add(wordShort, fmt.Sprintf("nothing is under way, and yet only %d of %s are ready", g.Ready, nodes(g.Target)))
	}
	// Scaling does not need the history, which older permissions turn off, and nothing mends a gap.
	if g.History.Stuck {
		troubles = append(troubles, events.Trouble{
			Kind: "history_stuck", Minor: true, Message: "the history cannot be stored: its stream is full, missing or forbidden, as the worker's log says",
		})
	}
	for _, member := range g.unreadMembers {
		troubles = append(troubles, events.Trouble{Kind: "member_unreadable", Minor: true, Message: "the record of " + member + " cannot be read, so its nodes are not shown"})
	}
	if g.History.Missed > 0 {
		troubles = append(troubles, events.Trouble{Kind: "history_gap", Minor: true, Message: fmt.Sprintf("the history has gaps: %d of its entries could not be stored", g.History.Missed)})
	}
	return troubles
}

func describeFailure(failed *events.FailedRequest) string {
	if failed.ID == "" && failed.Message == "" {
		return fmt.Sprintf("the last request failed: %s (from another source)", failed.Reason)
	}
	request := strings.TrimSpace(fmt.Sprintf("%s %s", failed.Action, failed.ID))
	return fmt.Sprintf("the last request failed: %s: %s (%s from %s)", failed.Reason, failed.Message, request, failed.Source)
}

func nodes(n int) string {
	if n == 1 {
		return "1 node"
	}
	return fmt.Sprint(n, " nodes")
}
