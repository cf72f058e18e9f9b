package connector

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
)

// groupsOf names a pool's members, or else the group itself.
func groupsOf(status events.Status) (groups []string) {
	for _, member := range status.Members {
		groups = append(groups, member.Group)
	}
	if groups == nil {
		return []string{status.Group}
	}
	return groups
}

// statusesOf reads the groups that have the machines. A pool's own status lacks those that its claims have let go.
func statusesOf(ctx context.Context, scaler *client.Client, status events.Status) (statuses []events.Status, err error) {
	if len(status.Members) == 0 {
		return []events.Status{status}, nil
	}
	for _, member := range status.Members {
		if status, err = scaler.Status(ctx, member.Group); err != nil {
			return nil, aboutGroup(member.Group, err)
		}
		statuses = append(statuses, status)
	}
	return statuses, nil
}

// checkGroups refuses a group in which a busy machine could be deleted, or a used one be given to another job.
func (c *Connector) checkGroups(ctx context.Context, status events.Status) error {
	statuses, err := statusesOf(ctx, c.scaler, status)
	for _, group := range statuses {
		var lacks []string
		if !group.ChecksIn {
			lacks = append(lacks, "checkIn: {url: …}")
		}
		if !group.SingleUse {
			lacks = append(lacks, "reuse: never")
		}
		if group.DrainVia != "nats" {
			lacks = append(lacks, "drain: {via: nats}")
		}
		if lacks != nil {
			err = errors.Join(err, fmt.Errorf("in the workers' configuration, give group %s these: %s", group.Group, strings.Join(lacks, ", ")))
		}
	}
	return err
}

// checkRights has each group judge the connector's requests, as dry runs.
func (c *Connector) checkRights(ctx context.Context, status events.Status) (faults error) {
	if !status.Served {
		return fmt.Errorf("no worker serves %s", c.Group)
	}
	for _, group := range groupsOf(status) {
		for _, request := range []events.Request{
			{Action: events.Claim, Name: claimName + "-check", Count: 1, Clamp: true},
			{Action: events.Release, Name: claimName + "-check"},
			{Action: events.Remove, Nodes: []string{"no-such-node"}},
		} {
			request.Source, request.DryRun = c.Name, true
			result, err := c.scaler.Do(ctx, group, request)
			if err != nil {
				return errors.Join(faults, err)
			}
			if result.Reason == events.Forbidden {
				faults = errors.Join(faults, fmt.Errorf("the sources of group %s must let %s claim, release and remove: %s", group, c.Name, result.Message))
				break
			}
		}
	}
	return faults
}

func aboutGroup(group string, err error) error {
	if errors.Is(err, client.ErrUnknownGroup) {
		return fmt.Errorf("no worker has served a group or pool named %q", group)
	}
	return err
}

// held returns the connector's claim, which is zero if it has none, and that claim's nodes.
func (c *Connector) held(status events.Status) (claim events.ClaimStatus, nodes []events.Node) {
	// A group shows the shares of pools' claims too.
	own := func(source, name, pool string) bool {
		return source == c.Name && name == claimName && (pool == "" || pool == c.Group)
	}
	for _, other := range status.Claims {
		if own(other.Source, other.Name, other.Pool) {
			claim = other
		}
	}
	for _, node := range status.Nodes {
		if node.Use == "claim" && own(node.Source, node.Claim, node.Pool) {
			if node.Group == "" {
				node.Group = status.Group
			}
			nodes = append(nodes, node.Node)
		}
	}
	return claim, nodes
}
