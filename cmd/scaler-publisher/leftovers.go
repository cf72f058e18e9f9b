package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/scaler/scaler/pkg/events"
)

// A release completes when its claim ends, which is before the machines go. These tell its sender what is still paid for.

// claimedNodes are the ids of the nodes that a release frees. It is empty if the status could not be read.
func claimedNodes(status events.Status, release events.Request) map[string]bool {
	ids := map[string]bool{}
	for _, node := range status.Nodes {
		if node.Claim == release.Name && cmp.Or(node.Pool, status.Group) == status.Group &&
			events.Token(node.Source) == events.Token(cmp.Or(release.Owner, release.Source)) {
			ids[node.ID] = true
		}
	}
	return ids
}

// membersNodes are those of a pool's earlier nodes that their groups still have: a freed node is no longer the pool's.
func (s *session) membersNodes(ctx context.Context, pool, before events.Status) (nodes []events.NodeStatus, ok bool) {
	had := map[[2]string]bool{}
	for _, node := range before.Nodes {
		had[[2]string{node.Group, node.ID}] = true
	}
	for _, member := range pool.Members {
		status, ok := s.glance(ctx, member.Group)
		if !ok {
			return nil, false
		}
		nodes = append(nodes, slices.DeleteFunc(status.Nodes, func(node events.NodeStatus) bool { return !had[[2]string{member.Group, node.ID}] })...)
	}
	return nodes, true
}

// reportLeftovers counts the freed machines that still exist or, if it is not known which those are, all the group's.
func (s *session) reportLeftovers(ctx context.Context, group string, before events.Status, release events.Request) {
	freed := claimedNodes(before, release)
	if before.Held {
		// A group that moves drops its machines from its status, though they go on running.
		s.linef("  machines that may still exist: %d of its %[1]d. The group was held, and if it moves, scaler leaves them where they are", len(freed))
		return
	}
	status, ok := s.glance(ctx, group)
	if ok && len(status.Members) > 0 && len(freed) > 0 {
		status.Nodes, ok = s.membersNodes(ctx, status, before)
	}
	if !ok {
		s.linef("  its machines may still exist: a release waits only for the nodes that it names, and the group's status cannot be read")
		return
	}
	left, uses := 0, map[string]int{}
	for _, node := range status.Nodes {
		if len(freed) == 0 || freed[node.ID] {
			left++
			uses[node.Use]++
		}
	}
	text := fmt.Sprintf("machines that still exist: %d of its %d", left, len(freed))
	if len(freed) == 0 {
		text = fmt.Sprintf("machines that still exist: %d in all of %s, for a target of %d", left, group, status.Target)
	}
	var parts []string
	for _, use := range slices.Sorted(maps.Keys(uses)) {
		parts = append(parts, fmt.Sprintf("%d %s", uses[use], strings.NewReplacer("claim", "claimed", "base", "in the base").Replace(use)))
	}
	if left > 0 {
		text += " (" + strings.Join(parts, ", ") + ")"
	}
	s.linef("  %s", text)
}
