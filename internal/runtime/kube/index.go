package kube

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/scaler/scaler/pkg/events"
)

// machineID is a provider id without the parts that differ between those who write it.
type machineID struct{ scheme, id string }

func parseProviderID(providerID string) machineID {
	scheme, id, found := strings.Cut(providerID, "://")
	switch {
	case !found:
		return machineID{id: providerID}
	case scheme == "alicloud":
		return machineID{id: id}
	case scheme == "packet", scheme == "equinixmetal":
		return machineID{"equinixmetal", strings.ToLower(id)}
	case scheme == "aws":
		return machineID{scheme, id[strings.LastIndexByte(id, '/')+1:]}
	}
	return machineID{scheme, id}
}

// entry is what is kept of a Node.
type entry struct {
	name      string
	uid       types.UID
	machine   machineID
	addresses []string
	ready     bool
	// uninitialized is set while the Node waits for its cloud controller, and so gets no ordinary pods.
	uninitialized bool
	// kept is set if the Node is marked to stay.
	kept bool
}

func entryOf(node *corev1.Node) entry {
	e := entry{name: node.Name, uid: node.UID, machine: parseProviderID(node.Spec.ProviderID), ready: isReady(node), kept: nodeObjection(node) != ""}
	for _, address := range node.Status.Addresses {
		e.addresses = append(e.addresses, address.Address)
	}
	e.uninitialized = slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return taint.Key == "node.cloudprovider.kubernetes.io/uninitialized"
	})
	return e
}

func isReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// index holds a cluster's Nodes. A machine that has registered under two names has two.
type index struct{ nodes cache.Indexer }

const byMachine = "machine"

func (m machineID) key() string { return m.scheme + "://" + m.id }

func newIndex() *index {
	machineOf := func(stored any) ([]string, error) { return []string{stored.(entry).machine.key()}, nil }
	reduce := func(node any) (any, error) { return entryOf(node.(*corev1.Node)), nil }
	return &index{cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{byMachine: machineOf}, cache.WithTransformer(reduce))}
}

// of returns a machine's Nodes.
func (x *index) of(providerID string) (entries []entry) {
	if machine := parseProviderID(providerID); machine.id != "" {
		found, _ := x.nodes.ByIndex(byMachine, machine.key()) // Only an unknown index fails.
		for _, stored := range found {
			entries = append(entries, stored.(entry))
		}
	}
	return entries
}

// lookalikes returns the Nodes that have a machine's name or address, and no provider id to show that they are another's.
func (x *index) lookalikes(machine events.Node) []entry {
	scheme := parseProviderID(machine.ProviderID).scheme
	var entries []entry
	for _, stored := range x.nodes.List() {
		e := stored.(entry)
		if e.machine.id != "" && e.machine.scheme == scheme {
			continue
		}
		shared := slices.ContainsFunc(e.addresses, func(address string) bool { return slices.Contains(machine.Addresses, address) })
		if shared || strings.EqualFold(e.name, machine.Name) {
			entries = append(entries, e)
		}
	}
	return entries
}
