package main

import (
	"slices"

	"github.com/scaler/scaler/pkg/events"
)

// fold is what a group's requests so far add up to, by the rules in docs/requests.md.
//
// It holds for requests that name only nodes that the base holds, and that never leave the base smaller than its
// protected nodes. The effect of any other would depend on timing.
type fold struct {
	base int
	// claims are sizes by name.
	claims    map[string]int
	protected []string
}

// effect is what one request does to a fold.
type effect struct {
	targetBefore, targetAfter int
	outOfBounds               bool
	// freesAny is set if scaler gets to choose nodes of the base to let go.
	freesAny bool
}

func (f *fold) target() int {
	target := f.base
	for _, count := range f.claims {
		target += count
	}
	return target
}

func (f *fold) apply(request events.Request) effect {
	e, base := effect{targetBefore: f.target()}, f.base
	switch request.Action {
	case events.Set:
		base = request.Size
	case events.Add:
		base += request.Count
	case events.Remove:
		base -= request.Count + len(request.Nodes)
		f.unprotect(request.Nodes)
	case events.Claim:
		if f.claims == nil {
			f.claims = map[string]int{}
		}
		f.claims[request.Name] = request.Count
	case events.Release:
		delete(f.claims, request.Name)
	case events.Protect:
		f.protected = append(f.protected, request.Nodes...)
	case events.Unprotect:
		f.unprotect(request.Nodes)
	}
	if e.outOfBounds = base < 0; !e.outOfBounds {
		e.freesAny, f.base = base < f.base && len(request.Nodes) == 0, base
	}
	e.targetAfter = f.target()
	return e
}

func (f *fold) unprotect(nodes []string) {
	f.protected = slices.DeleteFunc(f.protected, func(id string) bool { return slices.Contains(nodes, id) })
}
