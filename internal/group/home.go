package group

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/scaler/scaler/pkg/events"
)

// A group's home is the account and the place in it where its machines are.

// holdForClaims keeps a group as it is while settings that would take it from its home find it with claims: in a new
// home each would be filled again. It reports whether it did.
func (d *decision) holdForClaims(settings *Settings) bool {
	was, change := d.Settings, ""
	switch {
	case was == nil || settings == nil || len(d.Claims) == 0:
	case was.Account != settings.Account:
		change = fmt.Sprintf("its account has changed from %s to %s", was.Account, settings.Account)
	case was.Home != settings.Home:
		change = fmt.Sprintf("its place in account %s has changed", was.Account)
	}
	if d.Held && change == "" {
		d.LastError, d.mem.resumed = nil, d.now
		d.wantList(d.now)
	}
	if d.Held, d.mem.hold = change != "", ""; d.Held {
		d.in.Setup.Served, d.in.Setup.Agreed = false, false
		d.mem.hold = "the group is held: " + change + " while claims hold its nodes. Put the settings back, let the claims end, or send forget"
	}
	return d.Held
}

// showHold makes a hold the group's last error, whatever else this run has heard.
func (d *decision) showHold() {
	if !d.Held {
		return
	}
	if d.LastError == nil || d.LastError.Message != d.mem.hold {
		d.LastError = &events.ErrorStatus{Reason: events.Blocked, Message: d.mem.hold, At: d.now}
	}
	if len(d.Claims) == 0 {
		d.wakeAt(d.now)
	}
}

// moveHome starts afresh in another home, and says what stays in the old one.
func (d *decision) moveHome() {
	left := d.leaveHome(Cause{events.Superseded, "the group was moved to another account or cloud group"})
	for nodes := range slices.Chunk(left, events.MaxListedNodes) {
		ids := make([]string, len(nodes))
		for i, node := range nodes {
			ids[i] = node.ID
		}
		d.emit(nil, events.Event{Kind: events.Drift, Nodes: shown(nodes), Message: fmt.Sprintf(
			"the group has moved, and leaves %s in account %s that scaler will not delete: %s", plural(len(left)), d.Settings.Account, strings.Join(ids, ", "),
		)})
	}
}

// forgetAll decides forget.
func (d *decision) forgetAll(open *Open) *Cause {
	if d.in.Setup.Served {
		return &Cause{events.Blocked, "only a group that is held, or that no worker has in its configuration, can be forgotten"}
	}
	open.Changed = d.Seen || len(d.Claims) > 0
	d.left = d.leaveHome(supersededBy(open))
	d.Held = false
	d.wakeAt(d.now)
	return nil
}

// describeLeft adds to the result of forget the machines that it leaves.
func (d *decision) describeLeft(result *events.Result) {
	if result.Nodes, result.NodeCount = shown(d.left), len(d.left); result.Changed {
		result.Message = fmt.Sprintf("forget leaves %s, which scaler will not delete", plural(len(d.left)))
	}
}

// leaveHome drops all that the record knows of the group's machines, and returns those that are not on their way out.
func (d *decision) leaveHome(cause Cause) (left []*Node) {
	left = filter(d.Nodes, func(n *Node) bool { return !n.going() })
	for _, open := range slices.Clone(d.Open) {
		open.condemn(cause)
		d.finish(open)
	}
	d.Seen, d.Base, d.Orphaned, d.Claims = false, 0, 0, nil
	d.Nodes, d.Gone, d.Steps, d.SoldOut, d.LastError = nil, nil, nil, nil, nil
	d.Cloud, d.Growth, d.Owed, d.NextList = Cloud{}, Tries{}, Owed{}, time.Time{}
	clear(d.byID)
	*d.mem = Memory{since: d.now, horizon: d.mem.horizon, inFlight: map[string]time.Time{}}
	d.renewID()
	return left
}
