package conclude

import (
	"maps"
	"slices"
	"strings"

	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

// Report returns a decision's events, with its progress among them. The requests after a serial are new in it.
func Report(b *books.Books, known uint64) (report []events.Event) {
	if len(b.Answers.Open)+len(b.Arrived)+len(b.Departed) > 0 {
		p := b.Progress()
		b.Events = slices.Grow(b.Events, each.Count(b.Answers.Open, func(o *answers.Open) bool { return o.Serial > known }))
		for _, open := range b.Answers.Open {
			if open.Serial > known {
				b.Emit(open.About(events.Event{Kind: events.Accepted, Total: open.Asked + open.Shed + p.Going[open.Serial]}))
			}
			holdUp := p.HoldUp(open)
			if holdUp != "" && holdUp != open.Told {
				b.Emit(open.About(events.Event{Kind: events.Waiting, Message: "waiting for " + holdUp}))
			}
			open.Told = holdUp
		}
		reportNodes(b, events.NodeReady, b.Arrived, func(o *answers.Open) (int, int) { return len(o.Added), o.Want })
		reportNodes(b, events.NodeRemoved, b.Departed, func(o *answers.Open) (int, int) { return o.RemovedCount, p.Going[o.Serial] })
	}
	report, b.Events = b.Events, nil
	target, ready := b.Demand.Target(), b.Ready()
	for i := range report {
		report[i].Group, report[i].Target, report[i].Ready, report[i].Time = b.Group, target, ready, b.Now
	}
	return report
}

// reportNodes sends one event for each request that is still open. The nodes of the others, whose results say
// the same, share one.
func reportNodes(b *books.Books, kind events.Kind, byRequest map[uint64][]*fleet.Node, tally func(*answers.Open) (done, left int)) {
	if len(byRequest) == 0 {
		return
	}
	var others []*fleet.Node
	for _, serial := range slices.Sorted(maps.Keys(byRequest)) {
		open := b.Answers.Get(serial)
		if open == nil {
			others = append(others, byRequest[serial]...)
			continue
		}
		done, left := tally(open)
		b.Emit(open.About(events.Event{Kind: kind, Nodes: fleet.Shown(byRequest[serial]), Done: done, Total: done + left}))
	}
	for nodes := range slices.Chunk(others, events.MaxListedNodes) {
		b.Emit(events.Event{Kind: kind, Nodes: fleet.Shown(nodes), Message: reasonsOf(nodes)})
	}
	clear(byRequest)
}

// reasonsOf says why the nodes that no request accounts for have gone.
func reasonsOf(nodes []*fleet.Node) string {
	var reasons []string
	for _, node := range nodes {
		if node.Reason != "" {
			reasons = append(reasons, node.ID+": "+string(node.Reason))
		}
	}
	return turn.Clip(strings.Join(reasons, ", "))
}
