package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
)

const (
	// rowsInSection keeps a group's status to about one screen.
	rowsInSection = 5
	// longText is where a reason or a message is cut in a table.
	longText = 100
)

func newStatusCommand(global *globalFlags) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:               "status [GROUP]",
		Short:             "List the groups, or say why one is the size that it is",
		Example:           "  scaler-publisher status\n  scaler-publisher status gpu --all\n  scaler-publisher status gpu --json",
		GroupID:           readCommands,
		Args:              arguments(0, 1),
		ValidArgsFunction: global.completeGroup,
		RunE: func(cmd *cobra.Command, args []string) error {
			return global.connected(cmd, func(ctx context.Context, s *session) error {
				ctx, cancel := s.bounded(ctx)
				defer cancel()
				if len(args) == 0 {
					return s.showGroups(ctx)
				}
				return s.showGroup(ctx, args[0], all)
			})
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "do not cut a group's long lists")
	return cmd
}

func (s *session) showGroups(ctx context.Context) error {
	statuses, err := s.client.Statuses(ctx)
	switch {
	case err != nil:
		return exitFor(err)
	case s.json:
		printJSON(s.printer, append([]events.Status{}, statuses...))
		return nil
	case len(statuses) == 0:
		s.linef("No worker has served a group yet.")
		return nil
	}
	rows := [][]string{{"GROUP", "STATE", "READY", "TARGET", "BASE", "MIN", "MAX", "CLAIMS", "OPEN", "NOTE"}}
	for _, status := range statuses {
		row := []string{status.Group, string(status.State)}
		for _, n := range []int{status.Ready, status.Target, status.Base, status.Min, status.Max, len(status.Claims), len(status.Open)} {
			row = append(row, strconv.Itoa(n))
		}
		remarks := notes(status)
		if cause := status.Condition.Troubles; unhealthy(status) {
			remarks = append(remarks, "unhealthy: "+shorten(cause[0].Message, longText))
		}
		rows = append(rows, append(row, strings.Join(remarks, ", ")))
	}
	s.table("", rows)
	return nil
}

func unhealthy(status events.Status) bool {
	return !status.Condition.Healthy && len(status.Condition.Troubles) > 0
}

// passedOver is the word for the specs that are not tried for now. Any refusal does that to one.
func passedOver(status events.Status) string {
	if status.LastError != nil && status.LastError.Reason != events.OutOfStock {
		return "passed over"
	}
	return "sold out"
}

// notes are what is out of the ordinary about a group.
func notes(status events.Status) []string {
	notes := poolNotes(status)
	if !status.Served {
		notes = append(notes, "no worker serves it")
	}
	if status.Unread > 0 {
		notes = append(notes, strconv.Itoa(status.Unread)+strings.Join(only(status.Unread == events.MaxUnread, " or more"), "")+" unread")
	}
	if len(status.Pauses) > 0 {
		notes = append(notes, "paused")
	}
	if len(status.SoldOut) > 0 {
		notes = append(notes, counted(len(status.SoldOut), "spec")+" "+passedOver(status))
	}
	if slices.ContainsFunc(status.Nodes, func(n events.NodeStatus) bool { return n.Surplus }) {
		notes = append(notes, "surplus nodes")
	}
	notes = append(notes, lifeNotes(status)...)
	if status.Held {
		notes = append(notes, "held")
	} else if status.State == events.StateFailing && status.LastError != nil {
		notes = append(notes, string(status.LastError.Reason))
	}
	return notes
}

func (s *session) showGroup(ctx context.Context, group string, all bool) error {
	status, err := s.client.Status(ctx, group)
	switch {
	case errors.Is(err, client.ErrUnknownGroup):
		s.learnGroups(ctx)
		return exitf(exitUsage, "%s", s.unknownGroup(group))
	case err != nil:
		return exitFor(err)
	case s.json:
		printJSON(s.printer, status)
	default:
		groupScreen{printer: s.printer, status: status, now: time.Now(), all: all}.print()
	}
	return nil
}

// groupScreen answers the question why a group is the size that it is.
type groupScreen struct {
	*printer
	status events.Status
	now    time.Time
	all    bool
}

func (g groupScreen) print() {
	status := g.status
	claimed := 0
	for _, claim := range status.Claims {
		claimed += claim.Granted
	}
	state := string(status.State)
	if unhealthy(status) && status.State != events.StateFailing {
		state += " but unhealthy"
	}
	g.linef("%s: %s", status.Group, strings.Join(append([]string{state}, notes(status)...), ", "))
	var summary [][]string
	for _, trouble := range status.Condition.Troubles {
		summary = append(summary, []string{"Trouble", trouble.Message})
	}
	target := fmt.Sprintf("%d = base %d + %d claimed (min %d, max %d)", status.Target, status.Base, claimed, status.Min, status.Max)
	if g.pool() {
		target = fmt.Sprintf("%d claimed (max %d)", status.Target, status.Max)
	}
	summary = append(summary, [][]string{
		{"Target", target},
		{"Nodes", fmt.Sprintf("%d, of which %d ready%s", status.Size, status.Ready, g.uses())},
	}...)
	summary = append(summary, g.life()...)
	summary = append(summary, only(!g.pool(), []string{"Account", fmt.Sprintf("%s (%s)", status.Account, status.Provider)})...)
	if status.MaxRemoval > 0 {
		summary = append(summary, []string{"Max removal", fmt.Sprintf("%d at once, unless forced", status.MaxRemoval)})
	}
	if len(status.Admins) > 0 {
		summary = append(summary, []string{"Admins", g.text(strings.Join(status.Admins, ", "))})
	}
	if fault := status.LastError; fault != nil {
		summary = append(summary, []string{"Last error", fmt.Sprintf("%s, %s: %s", fault.Reason, relative(fault.At, g.now), fault.Message)})
	}
	if !status.NextTry.IsZero() {
		summary = append(summary, []string{"Next try", relative(status.NextTry, g.now)})
	}
	g.table("  ", summary)

	section(g, status.Members, g.member, "MEMBER", "NODES", "PASSED OVER")
	section(g, status.Pauses, g.pause, "PAUSED", "SOURCE", "SINCE", "ENDS", "REASON")
	labelled := slices.ContainsFunc(status.Claims, func(c events.ClaimStatus) bool { return len(c.Labels) > 0 })
	section(g, status.Claims, g.claim, append([]string{"CLAIM", "SOURCE", "GRANTED", "HOLDS", "EXPIRES", "REASON"}, only(labelled, "LABELS")...)...)
	section(g, status.Open, g.request, "OPEN REQUEST", "SOURCE", "ACTION", "ATTEMPTS", "DEADLINE", "WAITING FOR")
	section(g, status.SoldOut, g.soldOut, strings.ToUpper(passedOver(status)), "TRIED AGAIN")
	section(g, status.Epochs, g.epoch, "EPOCH", "STATE", "READY", "TYPE")
	place := "EPOCH"
	if g.pool() {
		place = "GROUP"
	}
	section(g, unusualFirst(status.Nodes), g.node, "NODE", "STATE", place, "USE", "ADDRESSES")
}

func section[T any](g groupScreen, items []T, row func(T) []string, header ...string) {
	if len(items) == 0 {
		return
	}
	shown := items
	if !g.all && len(items) > rowsInSection+1 {
		shown = items[:rowsInSection]
	}
	rows := [][]string{header}
	for _, item := range shown {
		rows = append(rows, row(item))
	}
	g.linef("")
	g.table("  ", rows)
	if more := len(items) - len(shown); more > 0 {
		g.linef("  ... and %d more (--all lists them)", more)
	}
}

// uses counts the nodes by what they are there for, which explains a size that is not the target.
func (g groupScreen) uses() string {
	counts := map[string]int{}
	for _, node := range g.status.Nodes {
		counts[node.Use]++
	}
	var parts []string
	for _, use := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%s %d", use, counts[use]))
	}
	if len(parts) == 0 {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}

// unusualFirst puts the nodes worth a look where a cut list still shows them.
func unusualFirst(nodes []events.NodeStatus) []events.NodeStatus {
	var unusual, usual []events.NodeStatus
	for _, node := range nodes {
		if node.State != "ready" || len(marks(node)) > 0 {
			unusual = append(unusual, node)
		} else {
			usual = append(usual, node)
		}
	}
	return append(unusual, usual...)
}

func (g groupScreen) when(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return relative(t, g.now)
}

func (g groupScreen) text(text string) string {
	if g.all {
		return text
	}
	return shorten(text, longText)
}

func (g groupScreen) pause(pause events.PauseStatus) []string {
	return []string{cmp.Or(string(pause.Direction), "up and down"), pause.Source, g.when(pause.Since), g.when(pause.Until), g.text(pause.Reason)}
}

func (g groupScreen) claim(claim events.ClaimStatus) []string {
	source, granted := claim.Source, fmt.Sprintf("%d of %d", claim.Granted, claim.Count)
	if claim.Priority != 0 {
		source += fmt.Sprintf(" (priority %d)", claim.Priority)
	}
	if claim.Partial {
		granted += ", partial"
	}
	return []string{claim.Name + inPool(claim.Pool), source, granted, strconv.Itoa(len(claim.Nodes)), g.when(claim.ExpiresAt), g.text(claim.Reason), g.text(joinLabels(claim.Labels))}
}

func (g groupScreen) request(open events.RequestStatus) []string {
	return []string{open.ID, open.Source, string(open.Action), strconv.Itoa(open.Attempts), g.when(open.Deadline), g.text(open.WaitingFor)}
}

func (g groupScreen) soldOut(spec events.SoldOutStatus) []string {
	return []string{g.text(spec.Spec), g.when(spec.Until)}
}

func (g groupScreen) epoch(epoch events.EpochStatus) []string {
	name := strconv.Itoa(epoch.Epoch)
	if epoch.Epoch == g.status.Epoch {
		name += " (current)"
	}
	return []string{name, string(epoch.State), fmt.Sprintf("%d of %d", epoch.Ready, epoch.Count), epoch.InstanceType}
}

func (g groupScreen) node(node events.NodeStatus) []string {
	use := node.Use
	if node.Claim != "" {
		use += " " + requestName(node.Source, node.Claim)
	}
	if !g.pool() {
		use += inPool(node.Pool)
	}
	use = strings.Join(append([]string{use}, marks(node)...), ", ")
	return []string{cmp.Or(node.Name, node.ID), node.State, cmp.Or(node.Group, strconv.Itoa(node.Epoch)), use, strings.Join(node.Addresses, ",")}
}
