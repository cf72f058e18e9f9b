package fleet

import (
	"cmp"
	"slices"
	"strings"

	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

// Resolve finds the nodes that a request names, and what is wrong with the first name that finds none. With goneIsFine,
// those that were lately removed are passed over.
func (f *Fleet) Resolve(names []string, goneIsFine bool) (nodes []*Node, cause *turn.Cause) {
	aliases := f.aliasesAmong(names)
	for _, name := range names {
		matches, id := aliases[name], idIn(name)
		if node := cmp.Or(f.byID[name], f.byID[id]); node != nil && (len(matches) == 0 || node.ID == name) {
			matches = []*Node{node}
		}
		buried := func(t *Tomb) bool { return t.ID == id || t.Name == name || t.ProviderID == name }
		switch {
		case len(matches) == 1 && !slices.Contains(nodes, matches[0]):
			nodes = append(nodes, matches[0])
		case cause != nil:
		case len(matches) > 1:
			cause = turn.Because(events.Invalid, "%d nodes are named %q; name one by its id", len(matches), turn.Clip(name))
		case len(matches) == 0 && (!goneIsFine || !slices.ContainsFunc(f.Tombs, buried)):
			cause = turn.Because(events.UnknownNode, "the group has no node %q", turn.Clip(name))
		}
	}
	return nodes, cause
}

// aliasesAmong finds the nodes whose name or provider id is one of the names that are not ids.
func (f *Fleet) aliasesAmong(names []string) map[string][]*Node {
	aliases := map[string][]*Node{}
	for _, name := range names {
		if f.byID[name] == nil {
			aliases[name] = nil
		}
	}
	if len(aliases) == 0 {
		return nil
	}
	for _, node := range f.all {
		if matches, asked := aliases[node.Name]; asked {
			aliases[node.Name] = append(matches, node)
		}
		if matches, asked := aliases[node.ProviderID]; asked && node.ProviderID != node.Name {
			aliases[node.ProviderID] = append(matches, node)
		}
	}
	return aliases
}

// idIn returns the id that ends a provider id, since a cloud may have had more than one scheme for those.
func idIn(name string) string {
	if !strings.Contains(name, "://") {
		return name
	}
	return name[strings.LastIndexByte(name, '/')+1:]
}
