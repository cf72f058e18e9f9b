// Package members reads, for a pool, the public records of its member groups.
package members

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/core/shares"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
)

// Reader keeps what it last read of each member, so that one which has not changed costs a single read.
// It is used by one goroutine at a time.
type Reader struct {
	last map[string]reading
}

type reading struct {
	fetched *status.Fetched
	member  shares.Member
}

// Read returns what some groups have for a pool.
func (r *Reader) Read(ctx context.Context, from status.Loader, pool string, groups []string) (map[string]shares.Member, error) {
	members, readings := map[string]shares.Member{}, map[string]reading{}
	for _, group := range groups {
		last := r.last[group]
		head, err := from.Load(ctx, store.Groups, group)
		if err == nil && (last.fetched == nil || head.Revision != last.fetched.Revision) {
			if last.fetched, err = status.Fetch(ctx, from, group, last.fetched, status.Claims, status.Nodes); err == nil {
				last.member, err = describe(last.fetched, pool)
			}
		}
		if errors.Is(err, status.ErrNewer) || errors.Is(err, status.ErrDamaged) {
			last = reading{member: shares.Member{Fault: turn.Clip(err.Error())}}
		} else if err != nil {
			return nil, err
		}
		members[group], readings[group] = last.member, last
	}
	r.last = readings
	return members, nil
}

func describe(f *status.Fetched, pool string) (shares.Member, error) {
	if f == nil || f.Account == "" {
		// Its worker is about to begin, and is asked all the same.
		return shares.Member{Room: math.MaxInt32}, nil
	}
	member := shares.Member{Room: f.Max - f.Target, Claims: map[shares.Name]shares.Claim{}}
	if bounds := f.Cloud.Bounds; bounds != nil {
		member.Room = min(member.Room, bounds.Max-f.Target)
	}
	if len(f.SoldOut) >= max(f.Specs, 1) {
		member.SoldOut = slices.MinFunc(f.SoldOut, func(a, b events.SoldOutStatus) int { return a.Until.Compare(b.Until) }).Until
	}
	claims, claimsErr := ofPool[status.Claim](f.Rows(status.Claims), pool)
	nodes, nodesErr := ofPool[status.Node](f.Rows(status.Nodes), pool)
	held := map[uint64]shares.Claim{}
	for _, node := range nodes {
		if claim := held[node.ClaimID]; node.Pool == pool && !slices.Contains([]string{"pending", "missing", "removing"}, node.State) {
			node.Group = f.Group
			held[node.ClaimID] = shares.Claim{Nodes: append(claim.Nodes, node.Node), Since: append(claim.Since, node.Since)}
		}
	}
	for _, row := range claims {
		claim := held[row.ID]
		if claim.Ask, claim.Count, claim.Done = row.Ask, row.Count, row.Done; row.Refusal != nil {
			claim.Refusal = &turn.Cause{Reason: row.Refusal.Reason, Message: row.Refusal.Message}
		}
		if row.Pool == pool {
			// A row has the token itself where no request spelled its source out.
			member.Claims[shares.Name{Source: row.Source, Claim: row.Name}] = claim
			member.Claims[shares.Name{Source: events.Token(row.Source), Claim: row.Name}] = claim
		}
	}
	return member, errors.Join(claimsErr, nodesErr)
}

// ofPool decodes only the rows that mention a pool.
func ofPool[Row any](rows status.Rows, pool string) ([]Row, error) {
	mention := []byte(`"pool":"` + pool + `"`)
	maps.DeleteFunc(rows, func(_ uint64, row json.RawMessage) bool { return !bytes.Contains(row, mention) })
	return status.Decode[Row](rows)
}
