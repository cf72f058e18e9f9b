package fleet

import "slices"

// Open requests wait on nodes, and the nodes name them by their serials.

// Reserve says which lane or request a node is for.
func (f *Fleet) Reserve(n *Node, serial uint64) {
	n.For = serial
	f.touch(n)
}

// Relane reserves the booting nodes of one lane for another.
func (f *Fleet) Relane(from, to uint64) {
	for _, n := range f.Where(func(n *Node) bool { return n.BootingIn(from) }) {
		f.Reserve(n, to)
	}
}

// Watch has more requests wait for a node to go.
func (f *Fleet) Watch(n *Node, serials ...uint64) {
	n.Watchers = append(n.Watchers, serials...)
	f.touch(n)
}

// PassOn makes a node's first watcher the request that it goes for.
func (f *Fleet) PassOn(n *Node) {
	n.For, n.Watchers = n.Watchers[0], n.Watchers[1:]
	f.touch(n)
}

// Detach lets go of a request that has ended.
func (f *Fleet) Detach(serial uint64) {
	for _, n := range f.astir {
		if n.For == serial {
			f.Reserve(n, 0)
		}
		f.strike(n, &n.Watchers, serial)
	}
}

// Mark has a request wait for a held node's successor.
func (f *Fleet) Mark(n *Node, serial uint64) {
	n.Retire = append(n.Retire, serial)
	f.touch(n)
}

// Unmark undoes all of a request's marks.
func (f *Fleet) Unmark(serial uint64) {
	for _, n := range f.astir {
		f.strike(n, &n.Retire, serial)
	}
}

func (f *Fleet) strike(n *Node, serials *[]uint64, serial uint64) {
	if slices.Contains(*serials, serial) {
		*serials = slices.DeleteFunc(*serials, func(s uint64) bool { return s == serial })
		f.touch(n)
	}
}
