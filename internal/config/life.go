package config

import (
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

var reuse = oneOf("kind of reuse", "always", "never")

var singleUse = kind[bool]{reuse.schema, func(v value) bool { return reuse.read(v) == "never" }}

var share = parsed(fmt.Sprintf("a percentage from 0%% to 100%%, or a whole number from 0 to %d", settings.MaxNodes),
	schema{AnyOf: []schema{nodeCount.schema, {Type: types{"string"}, Pattern: `^(100|[0-9]{1,2})%$`}}},
	func(s string) (*settings.Share, bool) {
		number, percent := strings.CutSuffix(s, "%")
		n, err := strconv.Atoi(strings.TrimSpace(number))
		return &settings.Share{N: n, Percent: percent}, err == nil && n >= 0 && n <= settings.MaxNodes && (n <= 100 || !percent)
	})

// removalLimit refuses 0, which Settings holds for no limit and a reader would take for the opposite.
var removalLimit = parsed(fmt.Sprintf("a whole number from 1 to %d, or off for no limit", settings.MaxNodes), whole(1, settings.MaxNodes).schema,
	func(s string) (int, bool) {
		n, err := strconv.Atoi(s)
		return n, err == nil && n >= 1 && n <= settings.MaxNodes
	})

var checkInKeys = tableOf(
	optional("url", "The gateway's base URL, as the nodes reach it. Required, here or in defaults.", baseURL,
		func(c *settings.CheckIn) *string { return &c.URL }),
	optional("timeout", "How long a node may be silent before it is unhealthy. Default 2m.",
		kind[time.Duration]{duration.schema, func(v value) time.Duration { return readDuration(v, time.Second, "a duration of 1s or more") }},
		func(c *settings.CheckIn) *time.Duration { return &c.Timeout }),
)

func readCheckIn(v value, into *groupDraft) {
	switch into.checksIn = !v.isOff(); {
	case !into.checksIn:
	case !v.isMapping():
		v.fault(`want {url: "https://…"}, with the gateway's address as the nodes reach it, or off`)
	default:
		checkInKeys.read(v, &into.CheckIn)
	}
}

// readAdmins sorts them, so that their order cannot make two workers disagree.
func readAdmins(v value, into *groupDraft) {
	into.Admins = slices.Compact(slices.Sorted(slices.Values(listOf(shortName).read(v))))
	if slices.Contains(into.Admins, events.DefaultSource) {
		v.warn("every request that names no source is then an admin's")
	}
	if slices.Contains(into.Admins, "*") {
		v.warn("* is no wildcard here, but the name of one source")
	}
}

// checkLife is about the settings that end a node's life.
func (g *groupReader) checkLife() {
	s := &g.draft
	if at, ok := g.blame("maxAge", "bootTimeout"); ok && s.MaxAge > 0 && s.MaxAge <= s.BootTimeout {
		at.fault("maxAge (%s) is not above bootTimeout (%s), so a node could be too old before it is ready; raise maxAge", s.MaxAge, s.BootTimeout)
	}
	if at, ok := g.blame("maxAge", "min", "max"); ok && s.MaxAge > 0 && s.Min == s.Max && s.Max > 0 && s.Rollout.MaxUnavailable == 0 {
		at.warn("maxAge replaces no node, as min and max (%d) leave no room for a successor; raise max, or set rollout.maxUnavailable", s.Max)
	}
	if at, ok := g.blame("scaleDownDelay", "reuse"); ok && s.SingleUse && s.ScaleDownDelay > 0 {
		at.warn("under reuse: never, scaleDownDelay keeps no node that a claim has held; use spares to have nodes waiting")
	}
	if at, ok := g.blame("maxUnhealthy"); ok && s.MaxUnhealthy != nil && s.MaxUnhealthy.N == 0 {
		at.warn("one unhealthy node is always replaced, so 0 counts as 1; to have none replaced, write off")
	}
}

func (g *groupReader) settleCheckIn(driver providers.Driver) {
	s := &g.draft
	at, ok := g.blame("checkIn.url", "checkIn")
	switch {
	case !ok || !s.checksIn:
		s.CheckIn = settings.CheckIn{}
		return
	case s.CheckIn.URL == "":
		at.fault("checkIn needs url, the gateway's address as the nodes reach it; for no check-in, write checkIn: off")
		return
	case strings.Contains(s.CheckIn.URL, "/v1/node"):
		at.fault("checkIn.url is the gateway's base URL; leave out /v1/node and what follows")
		return
	case !driver.Capabilities(nil).OwnUserData:
		at.fault("the machines of provider %s share one template, so none can be given a token of its own; "+
			"write checkIn: off in its groups, and use maxUnhealthy to replace what the cloud shows unhealthy", driver.Name)
		return
	}
	s.CheckIn.URL = strings.TrimRight(s.CheckIn.URL, "/")
	if s.MaxUnhealthy == nil {
		if off, set := g.where("maxUnhealthy"); set && off.ok {
			off.fault("a group with checkIn replaces its silent nodes, so maxUnhealthy cannot be off; give a number or a percentage")
		}
		s.MaxUnhealthy = &settings.Share{N: 20, Percent: true}
	}
	switch address, err := url.Parse(s.CheckIn.URL); {
	case err != nil || !driver.Cloud:
	case isLoopback(address.Hostname()):
		at.warn("on a node, checkIn.url names the node itself; give the gateway's address as the nodes reach it")
	case address.Scheme == "http":
		at.warn("over plain http, the nodes' tokens and bootstrap data can be read on the way; use https unless the network is private")
	}
}

func (g *groupReader) checkUserData(specs *specList) {
	switch at, ok := g.blame("checkIn", "spec"); {
	case !ok:
	case g.draft.checksIn && specs.withoutToken != "":
		at.warn("the user data of %s has no {{scaler.token}}, so its nodes cannot check in and never become ready; "+
			"have it start an agent with that token", specs.withoutToken)
	case !g.draft.checksIn && specs.withToken != "":
		at.warn("the user data of %s has {{scaler.token}}, which is filled in only with checkIn; set checkIn.url", specs.withToken)
	}
}

func isLoopback(host string) bool {
	ip, _ := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || ip.IsLoopback() || ip.IsUnspecified()
}
