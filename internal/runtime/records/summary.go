package records

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
)

func summarize(b *books.Books) status.Summary {
	summary := status.Summary{
		Group: b.Group, State: b.State(), Held: b.Held, Base: b.Demand.Base, Target: b.Demand.Target(),
		Size: len(b.Fleet.All()), Ready: b.Ready(), LastError: b.LastError, NextTry: nextTry(b), LastFailed: b.Answers.LastFailed,
		Open: len(b.Answers.Open) + len(b.Answers.Undecided), Paused: b.Demand.Paused(""), Ordered: b.Steps.Owed.Count + b.Steps.Outstanding(),
		Cloud:   status.Cloud{Listed: b.Seen, Failing: !b.Lists.Retry.IsZero(), Bounds: b.Cloud.Bounds},
		Cursor:  status.Cursor(b.Answers.Cursor),
		History: status.HistoryState{At: b.Chronicle.At, Stuck: b.Chronicle.Stuck, Missed: b.Chronicle.Missed},
	}
	if s := b.Settings; s != nil {
		summary.Members = describeMembers(b)
		summary.Account, summary.Provider, summary.Min, summary.Max, summary.MaxRemoval = s.Account, s.Provider, s.Min, s.Max, s.MaxRemoval
		summary.SingleUse, summary.ChecksIn, summary.Spares, summary.Health = s.SingleUse, s.CheckIn.URL != "", b.SpareStatus(), b.Health()
		summary.Specs, summary.DrainVia = len(s.Specs), s.Drain.Via
		for i, spec := range s.Specs {
			if until, was := b.Steps.SoldOut[spec.ID]; was {
				summary.SoldOut = append(summary.SoldOut, events.SoldOutStatus{Spec: specName(s.Specs, i), Until: until})
			}
		}
	}
	for _, epoch := range b.Fleet.Epochs {
		summary.Epoch, summary.Epochs = epoch.Number, append(summary.Epochs, describeEpoch(b, epoch))
	}
	return summary
}

// specName is a fallback's label. The main spec's label is a fixed word, which pins and digests rest on, so that spec goes by
// its instance type and by the values in which a fallback differs.
func specName(specs []settings.Spec, i int) string {
	spec := specs[i]
	if i > 0 {
		return spec.Label
	}
	var parts []string
	if spec.InstanceType != "" {
		parts = append(parts, spec.InstanceType)
	}
	for _, field := range slices.Sorted(maps.Keys(spec.Values)) {
		differs := func(other settings.Spec) bool { return !bytes.Equal(other.Values[field], spec.Values[field]) }
		if value := strings.Trim(string(spec.Values[field]), `"`); value != spec.InstanceType && slices.ContainsFunc(specs, differs) {
			parts = append(parts, field+"="+value)
		}
	}
	return cmp.Or(turn.Clip(strings.Join(parts, ",")), status.MainSpec)
}

func describeMembers(b *books.Books) (members []events.MemberStatus) {
	for _, group := range b.Members() {
		member := events.MemberStatus{Group: group, PassedOver: b.Shares.PassedOver[group]}
		for _, spread := range b.Shares.All {
			if share := spread.Share(group); share != nil {
				member.Nodes += share.Count
			}
		}
		members = append(members, member)
	}
	return members
}

func describeEpoch(b *books.Books, epoch *fleet.Epoch) events.EpochStatus {
	count := b.Fleet.OfEpochs(epoch.Number, epoch.Number+1)
	described := events.EpochStatus{
		Epoch: epoch.Number, State: events.StateStable, InstanceType: epoch.InstanceType, Details: epoch.Details,
		Count: count, Ready: count - b.Fleet.Count(func(n *fleet.Node) bool { return n.Epoch == epoch.Number && !n.Serving() }),
	}
	if described.InstanceType == "" && count > 0 {
		described.InstanceType = each.Find(b.Fleet.All(), func(n *fleet.Node) bool { return n.Epoch == epoch.Number }).InstanceType
	}
	switch {
	case count == 0 && len(b.Fleet.Epochs) > 1:
		described.State = events.StatePending
	case b.Scaling(epoch):
		described.State = events.StateScaling
	}
	return described
}

func nextTry(b *books.Books) (next time.Time) {
	consider := func(at time.Time) {
		if at.After(b.Now) {
			next = turn.Earliest(next, at)
		}
	}
	consider(b.Lists.Retry)
	consider(b.Steps.Growth.NextTry)
	consider(b.Steps.Owed.Tries.NextTry)
	for _, claim := range b.Demand.Pinned() {
		consider(claim.Pin.Tries.NextTry)
	}
	for _, step := range b.Steps.All {
		consider(step.Tries.NextTry)
	}
	for _, node := range b.Fleet.Astir() {
		consider(node.Removal.NextTry)
	}
	return next
}
