package settings

import (
	"cmp"
	"math"
)

// Resources is an amount of machines. As a limit, a field of zero sets none and a negative one allows nothing.
type Resources struct {
	Nodes       int64 `json:"nodes,omitempty"`
	MilliCPU    int64 `json:"milliCPU,omitempty"`
	MemoryBytes int64 `json:"memoryBytes,omitempty"`
	GPU         int64 `json:"gpu,omitempty"`
}

// Plus adds n times another amount.
func (r Resources) Plus(n int, each Resources) Resources {
	times := int64(n)
	return Resources{r.Nodes + times*each.Nodes, r.MilliCPU + times*each.MilliCPU, r.MemoryBytes + times*each.MemoryBytes, r.GPU + times*each.GPU}
}

// Room is how many nodes of one size fit between what is used and these limits, and which limit decides that.
func (r Resources) Room(used, each Resources) (room int, limit string) {
	room = math.MaxInt
	for _, of := range []struct {
		name              string
		limit, used, each int64
	}{
		{"nodes", r.Nodes, used.Nodes, each.Nodes}, {"cpu", r.MilliCPU, used.MilliCPU, each.MilliCPU},
		{"memory", r.MemoryBytes, used.MemoryBytes, each.MemoryBytes}, {"gpu", r.GPU, used.GPU, each.GPU},
	} {
		if of.limit == 0 || of.each == 0 {
			continue
		}
		if fit := int(max(of.limit-of.used, 0) / of.each); fit < room {
			room, limit = fit, of.name
		}
	}
	return room, limit
}

// AsLimit reads an amount as a limit, in which zero would mean none.
func (r Resources) AsLimit() Resources {
	return Resources{cmp.Or(r.Nodes, -1), cmp.Or(r.MilliCPU, -1), cmp.Or(r.MemoryBytes, -1), cmp.Or(r.GPU, -1)}
}
