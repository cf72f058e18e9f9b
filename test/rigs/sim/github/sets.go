package github

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
)

const runnerGroupID = 7

type scaleSet struct {
	ID      int64   `json:"id"`
	Name    string  `json:"name"`
	GroupID int64   `json:"runnerGroupId"`
	Labels  []label `json:"labels"`

	session *session
	// capacity is the most jobs that it is assigned, as its listener last said.
	capacity int
	// events are in no message yet. delivered awaits its acknowledgement, and again is a double or a latecomer.
	events           []object
	delivered, again *message
}

type label struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

func (s *scaleSet) has(name string) bool {
	return slices.ContainsFunc(s.Labels, func(l label) bool { return strings.EqualFold(l.Name, name) })
}

type setHandler func(*scaleSet, *http.Request) reply

func (h *Hub) inSet(serve setHandler) func(*http.Request) reply {
	return func(r *http.Request) reply {
		set := h.sets[number(r, "set")]
		if set == nil {
			return exception(http.StatusNotFound, "RunnerScaleSetNotFoundException", "no such scale set")
		}
		return serve(set, r)
	}
}

func findGroup(r *http.Request) reply {
	var found []object
	if r.URL.Query().Get("groupName") == RunnerGroup {
		found = append(found, object{"id": runnerGroupID, "name": RunnerGroup})
	}
	return listOf(found)
}

func (h *Hub) named(group int64, name string) (found []*scaleSet) {
	for _, set := range h.sets {
		if set.GroupID == group && strings.EqualFold(set.Name, name) {
			found = append(found, set)
		}
	}
	return found
}

func (h *Hub) findSet(r *http.Request) reply {
	group, _ := strconv.ParseInt(r.URL.Query().Get("runnerGroupId"), 10, 64)
	return listOf(h.named(group, r.URL.Query().Get("name")))
}

func (h *Hub) makeSet(r *http.Request) reply {
	set, ok := read[scaleSet](r)
	switch {
	case !ok || set.Name == "" || set.GroupID != 1 && set.GroupID != runnerGroupID || !h.label(&set, set.Labels):
		return malformed
	case h.named(set.GroupID, set.Name) != nil:
		return exception(http.StatusBadRequest, "RunnerScaleSetExistsException", "the name is taken")
	}
	set.ID = h.nextID()
	h.sets[set.ID] = &set
	return answer(http.StatusOK, set)
}

func (h *Hub) updateSet(set *scaleSet, r *http.Request) reply {
	if update, ok := read[scaleSet](r); !ok || !h.label(set, update.Labels) {
		return malformed
	}
	return answer(http.StatusOK, set)
}

func (h *Hub) label(set *scaleSet, labels []label) bool {
	if len(labels) == 0 || slices.ContainsFunc(labels, func(l label) bool { return l.Type != "System" }) {
		return false
	}
	set.Labels = labels
	if h.faults.DropLabels {
		set.Labels = []label{{set.Name, "System"}}
	}
	return true
}
