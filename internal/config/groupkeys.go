package config

import (
	"encoding/json"
	"maps"
	"time"

	"github.com/scaler/scaler/internal/config/hook"
	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/pkg/providers"
)

// providerReadiness is the default, which Settings holds as no value.
const providerReadiness = "provider"

// groupDraft is a group as it is written, laid over the defaults. It starts as a shallow copy of them,
// so a key replaces a map or a slice and never changes one.
type groupDraft struct {
	settings.Settings
	// spec and fallbacks wait until the provider is known. Their node is nil if they are not set.
	spec, fallbacks value
	price           float64
	// canonicalSources is Sources as the digest takes them.
	canonicalSources json.RawMessage
	// checksIn is set while checkIn is given and not off.
	checksIn     bool
	drainURL     hooked[hook.URL]
	drainCommand hooked[hook.Command]
}

func builtInDefaults() groupDraft {
	return groupDraft{Settings: settings.Settings{
		PollInterval:   2 * time.Second,
		ResyncInterval: 5 * time.Minute,
		CallTimeout:    10 * time.Minute,
		Retry:          settings.Retry{Initial: time.Second, Max: time.Minute, Attempts: 8},
		SoldOutTime:    5 * time.Minute,
		Drain:          settings.Drain{Timeout: 10 * time.Minute},
		Rollout:        settings.Rollout{MaxSurge: 1, ReadyTimeout: 15 * time.Minute},
		CheckIn:        settings.CheckIn{Timeout: 2 * time.Minute},
	}}
}

var nodeCount = whole(0, settings.MaxNodes)

var groupKeys = tableOf(
	optional("account", "The account that the group's machines belong to. It may be left out when there is only one.", text,
		func(g *groupDraft) *string { return &g.Account }),
	optional("min", "The least base size. Default 0.", nodeCount, func(g *groupDraft) *int { return &g.Min }),
	optional("max", "The most nodes that are ever asked for. Required, here or in defaults.", nodeCount,
		func(g *groupDraft) *int { return &g.Max }),
	optional("spec", "How the provider makes the group's machines.", unread(reference("spec")),
		func(g *groupDraft) *value { return &g.spec }),
	optional("fallbacks", "Overrides of spec, tried in order when it is sold out.", unread(arrayOf(reference("fallback"))),
		func(g *groupDraft) *value { return &g.fallbacks }),
	optional(priceKey, "The cost of a node-hour, in any one currency. Default 0.", price, func(g *groupDraft) *float64 { return &g.price }),
	section("template", "What a new node looks like, where the provider cannot tell or to override it.", templateKeys,
		func(g *groupDraft) *providers.Template { return &g.Template }),
	optional("pollInterval", "How often the provider is read while a change is under way. Default 2s.", duration,
		func(g *groupDraft) *time.Duration { return &g.PollInterval }),
	optional("resyncInterval", "How often the provider is read while the group is idle. Default 5m.", duration,
		func(g *groupDraft) *time.Duration { return &g.ResyncInterval }),
	optional("callTimeout", "The longest that one provider call may take. Default 10m.", duration,
		func(g *groupDraft) *time.Duration { return &g.CallTimeout }),
	section("retry", "The backoff between tries of a provider call.", retryKeys, func(g *groupDraft) *settings.Retry { return &g.Retry }),
	optional("heal", "Restore the base after changes made behind scaler's back. Default false.", boolean,
		func(g *groupDraft) *bool { return &g.Heal }),
	optional("scaleDownDelay", "How long freed nodes stay warm for the next claim. Default 0.", durationOrZero,
		func(g *groupDraft) *time.Duration { return &g.ScaleDownDelay }),
	optional("soldOutTime", "How long a sold-out spec is passed over for its fallbacks. Default 5m.", duration,
		func(g *groupDraft) *time.Duration { return &g.SoldOutTime }),
	section("drain", "Who is asked before a node is deleted.", drainKeys, func(g *groupDraft) *groupDraft { return g }),
	optional("readiness", "With kubernetes, a node is ready only while its Node is Ready too. Default provider.",
		oneOf("kind of readiness", providerReadiness, settings.Kubernetes), func(g *groupDraft) *string { return &g.Readiness }),
	section("rollout", "How old nodes are replaced.", rolloutKeys, func(g *groupDraft) *settings.Rollout { return &g.Rollout }),
	key[groupDraft]{name: "sources", read: readSources,
		schema: mappingOf(sourceKeys.schema()).described("What each publisher may do. Once set, unlisted sources are forbidden.")},
	key[groupDraft]{name: "schedules", read: readSchedules,
		schema: arrayOf(scheduleSchema()).described("Nodes held, or spares kept, at fixed times.")},
	optional("reuse", "With never, a node that a claim has held is deleted when it is freed. Default always.", singleUse,
		func(g *groupDraft) *bool { return &g.SingleUse }),
	optional("spares", "How many ready nodes that nobody holds are kept, within max. Default 0.", nodeCount,
		func(g *groupDraft) *int { return &g.Spares }),
	optional("maxAge", "The age at which a node is replaced. Default off.", orOff(durationOrZero),
		func(g *groupDraft) *time.Duration { return &g.MaxAge }),
	optional("bootTimeout", "A node that is not ready by then is deleted and tried again. Default off.", orOff(durationOrZero),
		func(g *groupDraft) *time.Duration { return &g.BootTimeout }),
	key[groupDraft]{name: "checkIn", read: readCheckIn,
		schema: checkInKeys.schema().orOff().described("A node is ready only once it has called the gateway, and unhealthy when silent. Default off.")},
	optional("maxUnhealthy", "Unhealthy nodes are replaced, unless there are more than this number or percentage. Default 20% with checkIn, else off.",
		orOff(share), func(g *groupDraft) **settings.Share { return &g.MaxUnhealthy }),
	optional("maxRemoval", "The most nodes that one set, remove or replace may take without force. Default off.", orOff(removalLimit),
		func(g *groupDraft) *int { return &g.MaxRemoval }),
	key[groupDraft]{name: "admins", read: readAdmins,
		schema: listOf(shortName).schema.described("The sources that may do anything, whatever sources says.")},
)

var retryKeys = tableOf(
	optional("initial", "The first wait. Default 1s.", duration, func(r *settings.Retry) *time.Duration { return &r.Initial }),
	optional("max", "The longest wait. Default 1m.", duration, func(r *settings.Retry) *time.Duration { return &r.Max }),
	optional("attempts", "How many tries a request gets. Default 8.", whole(1, unbounded), func(r *settings.Retry) *int { return &r.Attempts }),
)

var rolloutKeys = tableOf(
	optional("auto", "Replace old nodes as soon as an epoch opens. Default false.", boolean, func(r *settings.Rollout) *bool { return &r.Auto }),
	optional("maxSurge", "How many nodes a roll may add above the target. Default 1.", nodeCount,
		func(r *settings.Rollout) *int { return &r.MaxSurge }),
	optional("maxUnavailable", "How many nodes a roll may fall below the target. Default 0.", nodeCount,
		func(r *settings.Rollout) *int { return &r.MaxUnavailable }),
	optional("readyTimeout", "How long a new node may take to become ready. Default 15m.", duration,
		func(r *settings.Rollout) *time.Duration { return &r.ReadyTimeout }),
)

var templateKeys = tableOf(
	optional("cpu", "Cores, such as 4 or 500m.", milliCPU, func(t *providers.Template) *int64 { return &t.MilliCPU }),
	optional("memory", "Memory, such as 15Gi.", memoryBytes, func(t *providers.Template) *int64 { return &t.MemoryBytes }),
	optional("gpu", "GPUs.", whole[int64](0, unbounded), func(t *providers.Template) *int64 { return &t.GPU }),
	optional("pods", "The most pods that a node runs.", whole[int64](0, unbounded), func(t *providers.Template) *int64 { return &t.Pods }),
	optional("instanceType", "The name of the size of machine.", text, func(t *providers.Template) *string { return &t.InstanceType }),
	key[providers.Template]{name: "labels", schema: textMap.schema.described("Kubernetes labels."), read: readLabels},
	optional("taints", "Kubernetes taints, each written key=value:Effect.", listOf(taint),
		func(t *providers.Template) *[]string { return &t.Taints }),
	key[providers.Template]{name: "resources", read: readResources,
		schema: mappingOf(amount.schema).described("Other resources that pods may ask for, such as ephemeral-storage.")},
)

func readLabels(v value, into *providers.Template) {
	labels := map[string]string{}
	maps.Copy(labels, into.Labels)
	maps.Copy(labels, textMap.read(v))
	if len(labels) > 0 {
		into.Labels = labels
	}
}

// ownKeys are the resources that a template has keys for.
var ownKeys = map[string]string{"cpu": "cpu", "memory": "memory", "pods": "pods", "nvidia.com/gpu": "gpu"}

func readResources(v value, into *providers.Template) {
	resources := map[string]string{}
	maps.Copy(resources, into.Resources)
	for _, e := range v.entries(nil) {
		if own := ownKeys[e.name]; own != "" {
			e.fault("write this as template.%s", own)
		}
		resources[e.name] = amount.read(e.value)
	}
	if len(resources) > 0 {
		into.Resources = resources
	}
}
