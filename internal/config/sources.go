package config

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/pkg/events"
)

const maxPriority = 1_000_000_000

var sourceKeys = tableOf(
	key[settings.Source]{name: "max", schema: nodeCount.schema.described("The most nodes that its claims may hold. Default: no quota."),
		read: func(v value, into *settings.Source) { into.Max = new(nodeCount.read(v)) }},
	optional("actions", "The actions that it may send. Default: all.", listOf(oneOf("action", events.Actions()...)),
		func(s *settings.Source) *[]events.Action { return &s.Actions }),
	optional("priority", "Claims that wait for room are granted by priority, the highest first, and then by age. Default 0.",
		whole(-maxPriority, maxPriority), func(s *settings.Source) *int { return &s.Priority }),
)

// sourceList is read and encoded once, however many groups take it from defaults or an anchor.
type sourceList struct {
	byName    map[string]settings.Source
	canonical json.RawMessage
}

func readSources(v value, into *groupDraft) {
	list, known := v.sourceLists[v.node]
	if !known {
		list = newSourceList(v)
		v.sourceLists[v.node] = list
	}
	if list.byName == nil && into.Sources == nil {
		v.warn("no source is listed, so every source is allowed")
	}
	into.Sources, into.canonicalSources = list.byName, list.canonical
}

func newSourceList(v value) sourceList {
	entries := v.entries(nil)
	if len(entries) == 0 {
		return sourceList{}
	}
	byName := make(map[string]settings.Source, len(entries))
	for _, e := range entries {
		if e.name == "" || len(e.name) > events.MaxNameBytes {
			e.fault("a source's name has 1 to %d bytes", events.MaxNameBytes)
		}
		var source settings.Source
		sourceKeys.read(e.value, &source)
		// Their order means nothing, so it must not make two workers disagree.
		slices.Sort(source.Actions)
		source.Actions = slices.Compact(source.Actions)
		warnOfLooseQuota(e.value, source)
		byName[e.name] = source
	}
	return sourceList{byName, sortKeys(encode(byName))}
}

func warnOfLooseQuota(v value, source settings.Source) {
	var ways []string
	for _, action := range []events.Action{events.Add, events.Set} {
		if source.Actions == nil || slices.Contains(source.Actions, action) {
			ways = append(ways, string(action))
		}
	}
	if source.Max != nil && ways != nil {
		v.warn("its quota (max) bounds only its claims; with %s, which it may also send, it can take the whole group. Give it actions: [claim, release]",
			strings.Join(ways, " and "))
	}
}
