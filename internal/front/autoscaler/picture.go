package autoscaler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/scaler/scaler/internal/front/autoscaler/pb"
	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

const (
	// idPrefix starts the id of every request that a gateway makes for the autoscaler.
	idPrefix = "ca-"
	// placeholderScheme starts the id of an instance that has no machine: scaler://<group>/<slot>.
	placeholderScheme = "scaler://"

	classOutOfResources = 1
	classOther          = 99
)

// picture is a group as the autoscaler sees it: the base, as it will be once the workers have read what the
// gateways sent. Nodes that the autoscaler could not delete are left out of it, sizes and all, or it would drain
// them again and again.
type picture struct {
	record           *status.Group
	min, max, target int
	instances        []*pb.Instance
	// members holds the instances that count towards target, by id.
	members map[string]member
	// failed, unread and awaited are the ids of adds that no machine stands for, newest first. Only an awaited one
	// has reached the provider.
	failed, unread, awaited []string
}

// member has a node, or the id of an add that failed, or neither for capacity that somebody else asked for.
type member struct {
	node *status.Node
	add  string
}

func isOurs(key events.Key, source string) bool {
	return key.Source == events.Token(source) && strings.HasPrefix(key.ID, idPrefix)
}

func instanceID(node *status.Node) string { return cmp.Or(node.ProviderID, node.ID) }

// intents is what the gateways' requests come to, beside a record. Each add is for one node.
type intents struct {
	// unread and open are the adds that still wait, oldest first.
	unread, open []string
	// withdrawn counts the open adds whose cancel is unread.
	withdrawn int
	failed    map[string]cause
	// removing holds the ids of the nodes that undecided requests name.
	removing map[string]bool
}

func gather(f *facts, source string) intents {
	in := intents{failed: map[string]cause{}, removing: map[string]bool{}}
	cancelled := map[string]bool{}
	var undecided []sentRequest
	ours := slices.DeleteFunc(slices.Clone(f.record.Requests), func(r status.Request) bool {
		return !r.From(source) || !strings.HasPrefix(events.Token(r.ID), idPrefix)
	})
	for _, row := range ours {
		if row.Stage == status.Undecided {
			request := sentRequest{Request: row.Asked(), sequence: row.Sequence}
			request.ID = row.ID
			undecided = append(undecided, request)
		}
	}
	for _, request := range f.sent {
		if request.Action == events.Cancel {
			cancelled[request.Request.Request] = true
		} else if !f.record.Cursor.Covers(request.sequence, request.stored) {
			undecided = append(undecided, request)
		}
	}
	slices.SortFunc(undecided, func(a, b sentRequest) int { return cmp.Compare(a.sequence, b.sequence) })

	// Results may be newer than the record, whose word on a request therefore comes last.
	for id, failure := range f.failed {
		in.failed[id] = failure.cause
	}
	for _, row := range ours {
		if row.Action != events.Add {
			continue
		}
		if row.Stage == status.Open {
			delete(in.failed, row.ID)
		}
		switch {
		case row.Stage == status.Open && row.Wanted > 0 && cancelled[row.ID]:
			in.withdrawn++
		case row.Stage == status.Open && row.Wanted > 0:
			in.open = append(in.open, row.ID)
		case row.Reason != "" && row.Added == 0:
			in.failed[row.ID] = cause{Reason: row.Reason, Message: row.Message}
		}
	}
	for _, request := range undecided {
		delete(in.failed, request.ID)
		if request.Action == events.Add && !cancelled[request.ID] {
			in.unread = append(in.unread, request.ID)
		}
		if request.Action == events.Remove {
			for _, id := range request.Nodes {
				in.removing[id] = true
			}
		}
	}
	maps.DeleteFunc(in.failed, func(id string, why cause) bool {
		return cancelled[id] || why.Reason == events.Cancelled || why.Reason == events.Superseded
	})
	return in
}

func draw(f *facts, source string) *picture {
	record, in := f.record, gather(f, source)
	p := &picture{record: record, members: map[string]member{}}

	// shortage ends as the part of the base that has no machine.
	shortage, protected, leaving := record.Base-in.withdrawn, 0, 0
	var incoming []*status.Node
	for i := range record.Nodes {
		node := &record.Nodes[i]
		held := node.Use == "base" && node.ClaimID == 0
		if held {
			shortage--
		}
		switch {
		case node.Use == "incoming" && !node.Reserved:
			incoming = append(incoming, node)
		case node.Use == "leaving" && node.ClaimID == 0:
			p.list(instanceID(node), pb.Status_DELETING, nil)
		case !held:
		case node.Protected:
			protected++
		case in.removing[node.ID]:
			leaving++
			p.list(instanceID(node), pb.Status_DELETING, nil)
		default:
			p.addNode(node)
		}
	}
	// Which request a booting node goes to is settled only when it is ready.
	for _, node := range incoming[:max(min(len(incoming), shortage), 0)] {
		shortage--
		switch {
		case node.Protected:
			protected++
		case in.removing[node.ID]:
			leaving++
			p.list(instanceID(node), pb.Status_DELETING, nil)
		default:
			p.addNode(node)
		}
	}

	p.unread, p.awaited = newestFirst(in.unread), newestFirst(in.open)
	p.awaited = p.awaited[:max(min(len(p.awaited), shortage), 0)]
	p.failed = newestFirst(slices.Sorted(maps.Keys(in.failed)))
	for _, id := range p.failed {
		p.addPlaceholder(id, member{add: id}, launchError(in.failed[id]))
	}

	least, most, claimed := record.Min, record.Max, record.Target-record.Base
	if bounds := record.Cloud.Bounds; bounds != nil {
		least, most = max(least, bounds.Min-claimed), min(most, bounds.Max)
	}
	base := max(record.Base+len(in.unread)-in.withdrawn-leaving, min(record.Base, record.Min))
	// The autoscaler backs off from a group only if it finds the error while its target still counts the launch.
	p.target = max(base-protected, 0) + len(p.failed)
	p.min = max(least-protected, 0)
	p.max = max(most-claimed-protected, p.min)

	// The autoscaler tries to withdraw capacity that has no instance, and abandons each loop on a refusal. So all that
	// it may not withdraw has one: what others asked for, and what min needs.
	fixed := p.target - min(len(p.unread)+len(p.awaited), max(p.target-len(p.failed)-p.min, 0))
	for _, instance := range p.instances {
		if instance.GetStatus().GetState() != pb.Status_DELETING {
			fixed--
		}
	}
	for slot := range fixed {
		p.addPlaceholder(fmt.Sprintf("pending-%d", slot+1), member{}, nil)
	}
	return p
}

func newestFirst(ids []string) []string {
	slices.Reverse(ids)
	return ids
}

func (p *picture) list(id string, state pb.Status_State, fault *pb.LaunchError) {
	p.instances = append(p.instances, &pb.Instance{Id: id, Status: &pb.Status{State: state, Error: fault}})
}

func (p *picture) addNode(node *status.Node) {
	id := instanceID(node)
	p.members[id] = member{node: node}
	switch {
	case node.Health == providers.Removing:
		p.list(id, pb.Status_DELETING, nil)
	case node.Health == providers.Failed && node.NeverReady:
		// The autoscaler deletes these without a drain, so a node that has ever served is never one.
		p.list(id, pb.Status_CREATING, launchError(cause{Reason: events.ProviderError, Message: "the machine failed to start"}))
	case node.Health == providers.Pending:
		p.list(id, pb.Status_CREATING, nil)
	default:
		p.list(id, pb.Status_RUNNING, nil)
	}
}

func (p *picture) addPlaceholder(slot string, m member, fault *pb.LaunchError) {
	id := p.placeholderPrefix() + slot
	p.members[id] = m
	p.list(id, pb.Status_CREATING, fault)
}

func (p *picture) placeholderPrefix() string { return placeholderScheme + p.record.Group + "/" }

func launchError(why cause) *pb.LaunchError {
	fault := &pb.LaunchError{Code: string(why.Reason), Message: why.Message, Class: classOther}
	if why.Reason == events.OutOfStock || why.Reason == events.Quota || why.Reason == events.Limit {
		fault.Class = classOutOfResources
	}
	return fault
}

func (p *picture) describe() *pb.Group {
	return &pb.Group{
		Id: p.record.Group, MinSize: int32(p.min), MaxSize: int32(p.max),
		Debug: fmt.Sprintf("%s (%d:%d) on %s", p.record.Group, p.min, p.max, p.record.Provider),
	}
}
