package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// This file works out what a record of format 1 did not store: its summary, and how far its requests have come. It is frozen too.

func (r *record1) summary(now time.Time) Summary {
	settings := r.settings()
	s := Summary{
		Group: r.Group, Account: settings.Account, Provider: settings.Provider, State: events.StateStable, Held: r.Held,
		Min: settings.Min, Max: settings.Max, Base: r.Base, Target: r.Base, Size: len(r.Nodes), LastError: r.LastError,
		Open: len(r.Open) + len(r.Parked), Paused: len(r.Pauses) > 0, Ordered: r.Owed.Count, Cursor: r.Cursor,
		Cloud: Cloud{Listed: r.Seen, Failing: !r.NextList.IsZero(), Bounds: r.Cloud.Bounds},
	}
	tries := []time.Time{r.NextList, r.Growth.NextTry, r.Owed.Tries.NextTry}
	failing := r.Held || s.Cloud.Failing || (r.Growth.Failures > 0 && len(r.Epochs) < 2)
	for _, claim := range r.Claims {
		s.Target += claim.Granted
		tries, failing = append(tries, claim.Pin.Tries.NextTry), failing || claim.Pin.Tries.Failures > 0
	}
	for _, step := range r.Steps {
		s.Ordered += step.outstanding()
		tries = append(tries, step.Tries.NextTry)
	}
	held := 0
	for _, node := range r.Nodes {
		s.Ready += oneIf(node.serving())
		held += oneIf(node.Use == "held")
		tries = append(tries, node.Removal.NextTry)
	}
	if tries = slices.DeleteFunc(tries, func(at time.Time) bool { return !at.After(now) }); len(tries) > 0 {
		s.NextTry = slices.MinFunc(tries, time.Time.Compare)
	}
	for _, spec := range settings.Specs {
		if until := r.SoldOut[spec.ID]; until.After(now) {
			s.SoldOut = append(s.SoldOut, events.SoldOutStatus{Spec: spec.Label, Until: until})
		}
	}
	for i, epoch := range r.Epochs {
		growing := i == len(r.Epochs)-1 && (len(r.Steps) > 0 || s.Target > held)
		s.Epoch, s.Epochs = epoch.Number, append(s.Epochs, r.epochStatus(epoch, growing))
	}
	switch {
	case failing:
		s.State = events.StateFailing
	case !r.Seen:
		s.State = events.StatePending
	case len(r.Epochs) > 1:
		s.State = events.StateUpdating
	default:
		s.State = s.Epochs[0].State
	}
	return s
}

func (r *record1) epochStatus(epoch *epoch1, scaling bool) events.EpochStatus {
	s := events.EpochStatus{Epoch: epoch.Number, State: events.StateStable, InstanceType: epoch.InstanceType, Details: epoch.Details}
	for _, node := range r.Nodes {
		if node.Epoch != epoch.Number {
			continue
		}
		if s.Count++; s.Count == 1 {
			s.InstanceType = cmp.Or(s.InstanceType, node.InstanceType)
		}
		s.Ready += oneIf(node.serving())
		scaling = scaling || node.Use == "incoming" || node.Use == "leaving" || node.unsettled()
	}
	if s.Count == 0 && len(r.Epochs) > 1 {
		s.State = events.StatePending
	} else if scaling {
		s.State = events.StateScaling
	}
	return s
}

func (r *record1) rules() Rules {
	rules := Rules{MaxOpen: maxOpen1, Sources: map[string][]events.Action{}}
	for name, source := range r.Settings.Sources {
		rules.Sources[name] = source.Actions
	}
	var spec spec1
	if len(r.Settings.Specs) > 0 {
		spec = r.Settings.Specs[0]
	}
	told, set := r.Cloud.Templates[spec.ID], r.Settings.Template
	if set.Taints == nil {
		set.Taints = told.Taints
	}
	overlay := func(under, over map[string]string) map[string]string {
		both := map[string]string{}
		maps.Copy(both, under)
		maps.Copy(both, over)
		return both
	}
	rules.Template = providers.Template{
		InstanceType: cmp.Or(set.InstanceType, told.InstanceType, spec.InstanceType), MilliCPU: cmp.Or(set.MilliCPU, told.MilliCPU),
		MemoryBytes: cmp.Or(set.MemoryBytes, told.MemoryBytes), GPU: cmp.Or(set.GPU, told.GPU), Pods: cmp.Or(set.Pods, told.Pods),
		Labels: overlay(told.Labels, set.Labels), Taints: set.Taints, Resources: overlay(told.Resources, set.Resources),
	}
	return rules
}

// progress1 counts nodes by the request that waits for them to go, and the unsettled by holder.
type progress1 struct{ going, warm, draining, unsettled map[uint64]int }

func (r *record1) progress() progress1 {
	p := progress1{map[uint64]int{}, map[uint64]int{}, map[uint64]int{}, map[uint64]int{}}
	for _, n := range r.Nodes {
		if n.Use == "warm" || n.Use == "leaving" {
			p.going[n.For]++
			p.warm[n.For] += oneIf(n.Use == "warm")
			p.draining[n.For] += oneIf(n.Use == "leaving" && !n.Drain.Since.IsZero() && !n.Drain.Done)
			for _, watcher := range n.Watchers {
				p.going[watcher]++
			}
		} else if n.Use == "held" && n.unsettled() {
			p.unsettled[n.Holder]++
		}
	}
	return p
}

func (r *record1) waitingFor(open *request1, p progress1) string {
	switch {
	case r.Held:
		return "the group's hold to end"
	case open.Queued:
		ceiling := r.settings().Max
		if r.Cloud.Bounds != nil {
			ceiling = min(ceiling, r.Cloud.Bounds.Max)
		}
		return fmt.Sprintf("room for %s under the max of %d", nodes1(open.Count), ceiling)
	case slices.ContainsFunc(r.Pauses, func(p Pause) bool { return open.Direction == "" || p.Direction == open.Direction }):
		return "the group to be resumed"
	case p.draining[open.Serial] > 0:
		return "nodes to drain"
	case p.warm[open.Serial] > 0 && r.settings().ScaleDownDelay > 0:
		return "scaleDownDelay to pass"
	case open.Want > 0:
		return nodes1(open.Want) + " to become ready"
	case p.going[open.Serial] > 0:
		return nodes1(p.going[open.Serial]) + " to be removed"
	case open.Action == events.Replace && open.Verdict.Reason == "":
		return "successors for " + nodes1(r.leftToRoll(open)+open.Vacated)
	case open.Shed > 0:
		return nodes1(open.Shed) + " to be withdrawn"
	case p.unsettled[open.Holder] > 0:
		return nodes1(p.unsettled[open.Holder]) + " that the provider does not show as ready"
	}
	return "earlier changes, or a fresh list"
}

func (r *record1) leftToRoll(open *request1) (left int) {
	for _, n := range r.Nodes {
		kept := n.Use != "leaving" && (n.protected() || (n.Use == "held" && n.Holder != 0))
		left += oneIf(slices.Contains(n.Retire, open.Serial) || (n.Epoch < open.Before && n.Use != "stranger" && !kept))
	}
	for _, step := range r.Steps {
		if step.Epoch < open.Before {
			left += step.outstanding()
		}
	}
	return left
}

func nodes1(n int) string {
	if n == 1 {
		return "1 node"
	}
	return strconv.Itoa(n) + " nodes"
}

func oneIf(is bool) int {
	if is {
		return 1
	}
	return 0
}
