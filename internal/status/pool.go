package status

import (
	"context"
	"slices"

	"github.com/scaler/scaler/pkg/events"
)

// Pool reports whether it is a pool's.
func (s *Summary) Pool() bool { return len(s.Members) > 0 }

// Gathered is Stored, but a pool has the nodes that its members hold for it, if tables has [Nodes].
func (r *Reader) Gathered(ctx context.Context, name string, tables ...TableName) (*Group, error) {
	g, err := r.Stored(ctx, name, tables...)
	if g == nil || !g.Pool() || !slices.Contains(tables, Nodes) {
		return g, err
	}
	members := map[string]Listed{}
	for _, m := range g.Members {
		member, err := r.Stored(ctx, m.Group, Nodes)
		if isUnreadable(err) {
			member = unreadable(m.Group, err)
		} else if err != nil {
			return nil, err
		}
		members[m.Group] = Listed{Group: member}
	}
	return g.gather(members), nil
}

// gather returns a copy of a pool with its members' nodes. The documents are of different moments, so a node may
// name a claim that the pool has not, or no longer has.
func (g *Group) gather(groups map[string]Listed) *Group {
	claims := make(map[[2]string]uint64, len(g.Claims))
	for _, claim := range g.Claims {
		claims[[2]string{events.Token(claim.Source), claim.Name}] = claim.ID
	}
	pool := *g
	pool.Nodes = nil
	for _, m := range g.Members {
		member := groups[m.Group].Group
		if member == nil {
			continue
		}
		if member.Unreadable != nil {
			pool.unreadMembers = append(pool.unreadMembers, m.Group)
		}
		for _, node := range member.Nodes {
			if node.Pool == g.Group {
				node.Group, node.ClaimID = m.Group, claims[[2]string{events.Token(node.Source), node.Claim}]
				pool.Nodes = append(pool.Nodes, node)
			}
		}
	}
	pool.Size = len(pool.Nodes)
	return &pool
}
