package config

import (
	"os"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/scaler/scaler/internal/config/hook"
	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/pkg/providers"
)

const noDrain = "none"

// hooked is a URL or a command, with the digest that stands for it in Settings.
type hooked[H any] struct {
	hook   *H
	digest string
}

var drainKeys = tableOf(
	optional("via", "nats asks on the group's drain subject, http at url and command by running command; "+
		"kubernetes evicts the Node's pods; none asks nobody. Default none.",
		oneOf("way to drain", "nats", settings.HTTP, settings.Command, settings.Kubernetes, noDrain), func(g *groupDraft) *string { return &g.Drain.Via }),
	optional("url", "With http, where each question is posted. It may hold {{node.address}}, {{node.name}}, {{node.id}} and {{group}}.", drainURL,
		func(g *groupDraft) *hooked[hook.URL] { return &g.drainURL }),
	optional("command", "With command, a text for sh, or a program and its arguments. It takes the same placeholders as url.", drainCommand,
		func(g *groupDraft) *hooked[hook.Command] { return &g.drainCommand }),
	optional("timeout", "How long a node may take to drain before it is kept. Default 10m.", duration,
		func(g *groupDraft) *time.Duration { return &g.Drain.Timeout }),
	optional("keepLocalStorage", "With kubernetes, keep a node while one of its pods has a hostPath or an emptyDir on disk. Default false.", boolean,
		func(g *groupDraft) *bool { return &g.Drain.KeepLocalStorage }),
)

var drainURL = kind[hooked[hook.URL]]{schema{Type: types{"string"}, Pattern: `^https?://`}, func(v value) hooked[hook.URL] {
	written, ok := v.scalar("a URL")
	url, err := hook.ParseURL(written)
	if ok && err != nil {
		v.fault("%v", err)
	}
	return hooked[hook.URL]{url, digest(encode(written))}
}}

var drainCommand = kind[hooked[hook.Command]]{listOf(text).schema, func(v value) (read hooked[hook.Command]) {
	var args []string
	if !v.sound(func() { args = listOf(text).read(v) }) {
		return read
	}
	if v.node.Kind == yaml.ScalarNode && strings.TrimSpace(args[0]) != "" {
		args = []string{hook.Shell, "-c", args[0]}
		if _, err := os.Stat(hook.Shell); err != nil {
			v.warn("there is no %s here to run it; give a list of a program and its arguments", hook.Shell)
		}
	}
	command, err := hook.ParseCommand(args, v.dir)
	if err != nil {
		v.fault("%v", err)
	}
	return hooked[hook.Command]{command, digest(encode(args))}
}}

func (g *groupReader) settleDrain(driver providers.Driver) {
	s := &g.draft
	via := s.Drain.Via
	if via == "" && driver.Cloud {
		g.warn("nodes are deleted without being drained; set drain: {via: nats} or {via: kubernetes}, or {via: none} if that is meant")
	}
	if s.Drain.KeepLocalStorage && via != settings.Kubernetes {
		g.warn("drain.keepLocalStorage does nothing without drain.via: kubernetes")
	}
	if !g.takesHook(settings.HTTP, "drain.url") {
		s.drainURL = hooked[hook.URL]{}
	}
	if !g.takesHook(settings.Command, "drain.command") {
		s.drainCommand = hooked[hook.Command]{}
	}
	s.Drain.Hook = s.drainURL.digest + s.drainCommand.digest
	if via == "" || via == noDrain {
		s.Drain = settings.Drain{}
	}
}

// takesHook reports whether the group drains in a way, and checks that the way and its setting come together.
// A group that names another way itself leaves the setting in defaults behind.
func (g *groupReader) takesHook(via, setting string) bool {
	_, set := g.where(setting)
	takes := g.draft.Drain.Via == via
	switch at, ok := g.blame(setting, "drain.via"); {
	case !ok:
	case takes && !set:
		at.fault("via: %s needs %s", via, setting)
	case !takes && set && (g.sets(setting) || !g.sets("drain.via")):
		at.fault("%s is only for via: %s; set that, or take it out", setting, via)
	}
	return takes
}
