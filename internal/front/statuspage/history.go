package statuspage

import (
	"maps"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/pkg/events"
)

const (
	maxPoints = 256
	// unknown is the ready count of a point that comes from a result.
	unknown = -1
)

// point is a group's size from a moment on. It says nothing of who asked for it, so any source may see it.
type point struct {
	UnixMilli int64 `json:"t"`
	Target    int32 `json:"target"`
	Ready     int32 `json:"ready"`
}

func newPoint(at time.Time, target, ready int) point {
	return point{UnixMilli: at.UnixMilli(), Target: int32(target), Ready: int32(ready)}
}

// history is the sizes that this gateway has seen. Its NATS user may hear events, but not read their stream.
type history struct {
	mu     sync.Mutex
	groups map[string][]point
}

func (h *history) overhear(message *nats.Msg) {
	event, err := events.DecodeEvent(message.Data)
	// A conflict is about an id, and changes no size.
	if err != nil || event.Kind == events.Conflict || event.Time.IsZero() {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.add(event.Group, newPoint(event.Time, event.Target, event.Ready))
}

// sample notes what the records say, and forgets the groups that are gone.
func (h *history) sample(o *overview) {
	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.groups, func(name string, _ []point) bool { return o.byName[name].Group == "" })
	for _, r := range o.rows {
		if !r.Written.IsZero() && r.State != events.StatePending {
			h.add(r.Group, newPoint(r.Written, r.Target, r.Ready))
		}
	}
}

func (h *history) add(group string, p point) {
	points := h.groups[group]
	at := sort.Search(len(points), func(i int) bool { return points[i].UnixMilli > p.UnixMilli })
	if at > 0 && points[at-1].Target == p.Target && points[at-1].Ready == p.Ready {
		return
	}
	if at > 0 && points[at-1].UnixMilli == p.UnixMilli {
		points[at-1] = p
		return
	}
	if points = slices.Insert(points, at, p); len(points) > maxPoints {
		points = dropBriefest(points)
	}
	if h.groups == nil {
		h.groups = map[string][]point{}
	}
	h.groups[group] = points
}

// dropBriefest forgets the size that lasted the least for its age, so that the past blurs before the present does.
func dropBriefest(points []point) []point {
	newest := points[len(points)-1].UnixMilli
	weight := func(i int) float64 {
		return float64(points[i+1].UnixMilli-points[i].UnixMilli) / float64(newest-points[i].UnixMilli)
	}
	briefest := 0
	for i := range len(points) - 1 {
		if weight(i) < weight(briefest) {
			briefest = i
		}
	}
	return slices.Delete(points, briefest, briefest+1)
}

func (h *history) of(group string) []point {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.groups[group])
}
