package main

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scaler/scaler/pkg/client"
)

func newHistoryCommand(global *globalFlags) *cobra.Command {
	var query client.HistoryQuery
	cmd := &cobra.Command{
		Use:   "history GROUP",
		Short: "Tell what happened to a group's machines, who did it and why",
		Example: `  scaler-publisher history ci --node i-9
  scaler-publisher history ci --source web --since 24h
  scaler-publisher history ci --since 2026-03-01 --until 2026-04-01 --json`,
		GroupID:           readCommands,
		Args:              arguments(1, 1),
		ValidArgsFunction: global.completeGroup,
		RunE: func(cmd *cobra.Command, args []string) error {
			if query.Group = args[0]; query.Group == "" {
				return exitf(exitUsage, "the group's name is empty")
			}
			return global.connected(cmd, func(ctx context.Context, s *session) error { return s.showHistory(ctx, query) })
		},
	}
	flags := cmd.Flags()
	flags.Var((*nonEmpty)(&query.Node), "node", "only this machine, by id or name")
	flags.Var((*nonEmpty)(&query.Source), "source", "only what this source held or did")
	flags.Var((*nonEmpty)(&query.Claim), "claim", "only claims of this name, or SOURCE/NAME")
	flags.Var(past(&query.Since), "since", "only from this "+timeForms)
	flags.Var(past(&query.Until), "until", "only before this "+timeForms)
	return cmd
}

func (s *session) showHistory(ctx context.Context, query client.HistoryQuery) error {
	story := newStory(s.printer, query)
	found, gaps := false, false
	for item, err := range s.client.History(ctx, query) {
		switch {
		case err != nil:
			return s.exitForRead(ctx, query.Group, err)
		case item.Gap != nil:
			story.gap(*item.Gap)
			gaps = true
		case s.json:
			printJSON(s.printer, item.Entry)
		default:
			story.tell(item.Entry)
		}
		if found = found || item.Entry != nil; s.fault != nil {
			return nil
		}
	}
	switch {
	case found:
		story.end()
	case gaps:
		s.linef("Nothing was found in what is left of the history of %s.", query.Group)
	case query == client.HistoryQuery{Group: query.Group}:
		s.linef("%s has no history yet.", query.Group)
	case query == client.HistoryQuery{Group: query.Group, Node: query.Node}:
		s.linef("Nothing was found: the history of %s has no node with the id or name %q.", query.Group, query.Node)
	default:
		s.linef("Nothing was found: no entry of %s matches.", query.Group)
	}
	if gaps && query.Node != "" && query.Until.IsZero() && len(story.lives) == 0 && !s.json {
		return s.showLiveNode(ctx, query)
	}
	return nil
}

// showLiveNode asks the status about a machine whose beginning the history may have lost.
func (s *session) showLiveNode(ctx context.Context, query client.HistoryQuery) error {
	status, err := s.client.Status(ctx, query.Group)
	if err != nil && !errors.Is(err, client.ErrUnknownGroup) {
		return exitFor(err)
	}
	for _, node := range status.Nodes {
		if node.ID == query.Node || node.Name == query.Node {
			s.linef("%s is still there: it is %s, and its use is %s.", node.ID, node.State, strings.TrimSpace(node.Use+" "+node.Claim))
		}
	}
	return nil
}
