package main

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/scaler/scaler/pkg/events"
)

// listedItems is where a list for people is cut.
const listedItems = 10

// requestName is how a request is named in text: its id, after its source unless that is the default.
func requestName(source, id string) string {
	if source == "" || source == events.DefaultSource {
		return id
	}
	return source + "/" + id
}

func describeResult(result events.Result) string {
	outcome := string(result.Outcome)
	if result.Reason != "" {
		outcome += " (" + string(result.Reason) + ")"
	}
	text := fmt.Sprintf("%s %s %s", result.Group, requestName(result.Source, result.ID), outcome)
	if result.Message != "" {
		text += ": " + result.Message
	}
	return text
}

func describeEvent(event events.Event, now time.Time) string {
	var details []string
	if event.Reason != "" {
		details = append(details, string(event.Reason))
	}
	if event.Attempt > 0 {
		details = append(details, fmt.Sprintf("attempt %d", event.Attempt))
	}
	if !event.NextTry.IsZero() {
		details = append(details, "next try "+relative(event.NextTry, now))
	}
	if event.Total > 0 {
		details = append(details, fmt.Sprintf("%d of %d done", event.Done, event.Total))
	}
	text := strings.ReplaceAll(string(event.Kind), "_", " ")
	if subject := cmp.Or(event.Message, joinSome(nodeNames(event.Nodes), listedItems)); strings.HasPrefix(subject, text) {
		text = subject
	} else if subject != "" {
		text += ": " + subject
	}
	if len(details) > 0 {
		text += " (" + strings.Join(details, ", ") + ")"
	}
	return text
}

func nodeNames(nodes []events.Node) []string {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = cmp.Or(node.Name, node.ID)
	}
	return names
}

func (p *printer) result(result events.Result) {
	if p.json {
		printJSON(p, result)
		return
	}
	p.linef("%s", describeResult(result))
	// The reason alone would also match a quota, which force does not pass.
	if result.Reason == events.Limit && strings.Contains(result.Message, "maxRemoval") {
		p.linef("  to go ahead, add --force: to the same command under a new id, or to retry")
	}
	if result.TargetBefore != result.TargetAfter {
		p.linef("  target %d -> %d", result.TargetBefore, result.TargetAfter)
	}
	p.nodes("added", result.Added, result.AddedCount)
	p.nodes("removed", result.Removed, result.RemovedCount)
	if result.Action == events.Forget {
		p.nodes("leaves", result.Nodes, result.NodeCount)
	} else {
		p.nodes("holds", result.Nodes, result.NodeCount)
	}
	if !result.ExpiresAt.IsZero() {
		p.linef("  expires %s (%s)", relative(result.ExpiresAt, time.Now()), result.ExpiresAt.Format(time.RFC3339))
	}
}

func (p *printer) nodes(verb string, nodes []events.Node, count int) {
	var rows [][]string
	for _, node := range nodes[:min(len(nodes), listedItems)] {
		name := cmp.Or(node.Name, node.ID)
		if name != node.ID {
			name += " (" + node.ID + ")"
		}
		if node.Group != "" {
			name += " in " + node.Group
		}
		rows = append(rows, []string{verb, name, strings.Join(node.Addresses, ","), node.InstanceType, node.Zone})
	}
	p.table("  ", rows)
	if more := max(count, len(nodes)) - len(rows); more > 0 && len(rows) > 0 {
		p.linef("  ... and %d more", more)
	}
}
