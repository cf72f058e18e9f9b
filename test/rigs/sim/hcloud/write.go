package hcloud

import (
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

const (
	maxUserDataBytes = 32 << 10
	labelPart        = `[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?`
	maxPlaced        = 10
	soldOutCode      = "resource_unavailable"
)

var (
	hostnameShape   = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?$`)
	labelKeyShape   = regexp.MustCompile(`^([a-z0-9.-]+/)?` + labelPart + `$`)
	labelValueShape = regexp.MustCompile(`^(` + labelPart + `)?$`)
)

func describedBy(asked schema.ServerCreateRequest) Server {
	s := Server{
		Name: asked.Name, Type: asked.ServerType.Name, Image: cmp.Or(asked.Image.Name, strconv.FormatInt(asked.Image.ID, 10)),
		Location: asked.Location, UserData: asked.UserData, SSHKeys: asked.SSHKeys, Networks: asked.Networks, PlacementGroup: asked.PlacementGroup,
	}
	if asked.Labels != nil {
		s.Labels = *asked.Labels
	}
	if asked.PublicNet != nil {
		s.NoIPv4, s.NoIPv6 = !asked.PublicNet.EnableIPv4, !asked.PublicNet.EnableIPv6
	}
	if asked.StartAfterCreate != nil && !*asked.StartAfterCreate {
		s.Status = "off"
	}
	for _, firewall := range asked.Firewalls {
		s.Firewalls = append(s.Firewalls, firewall.Firewall)
	}
	return s
}

// invalidField names what is wrong with a create, or is "".
func (c *Cloud) invalidField(s Server) string {
	for key, value := range s.Labels {
		if !labelKeyShape.MatchString(key) || !labelValueShape.MatchString(value) {
			return "labels"
		}
	}
	serverType, sold := serverTypes[s.Type]
	fits := func(image snapshot) bool {
		return strconv.FormatInt(image.ID, 10) == s.Image && image.Architecture == serverType.Architecture
	}
	switch {
	case !hostnameShape.MatchString(s.Name):
		return "name"
	case !sold:
		return "server_type"
	case !slices.ContainsFunc(locations, func(l schema.ServerTypeLocation) bool { return l.Name == s.Location }):
		return "location"
	case !slices.Contains(systemImages, s.Image) && !slices.ContainsFunc(c.images, fits):
		return "image"
	case len(s.UserData) > maxUserDataBytes:
		return "user_data"
	case !c.hasAll(SSHKeys, s.SSHKeys...):
		return SSHKeys
	case !c.hasAll(Networks, s.Networks...), s.NoIPv4 && s.NoIPv6 && len(s.Networks) == 0:
		return Networks
	case !c.hasAll(Firewalls, s.Firewalls...):
		return Firewalls
	case s.PlacementGroup != 0 && !c.hasAll(PlacementGroups, s.PlacementGroup):
		return "placement_group"
	}
	return ""
}

func (c *Cloud) serveCreate(w http.ResponseWriter, r *http.Request, now time.Time) *refusal {
	var asked schema.ServerCreateRequest
	if json.NewDecoder(r.Body).Decode(&asked) != nil {
		return &refusal{http.StatusBadRequest, "json_error", "invalid JSON"}
	}
	described := describedBy(asked)
	if field := c.invalidField(described); field != "" {
		return &refusal{http.StatusUnprocessableEntity, "invalid_input", "invalid input in field '" + field + "'"}
	}
	if at, retired := c.retired[described.Type+"@"+described.Location]; retired && now.After(at) {
		return &refusal{http.StatusUnprocessableEntity, "invalid_input", "unsupported location for server type"}
	}
	doom, refused := c.allocate(described, now)
	if refused != nil {
		return refused
	}
	s := c.add(described, now, c.bootTime)
	s.doom, s.vanishes = doom, c.quirks.FailedVanish && doom.Command == createCommand

	// However short the boot, the reply is from before it.
	before := now.Add(-time.Nanosecond)
	reply := schema.ServerCreateResponse{Server: c.describe(s, before), Action: c.act(s, createCommand, now, s.booted).body(before)}
	for range s.Networks {
		reply.NextActions = append(reply.NextActions, c.act(s, "attach_to_network", now, s.booted).body(before))
	}
	reply.NextActions = append(reply.NextActions, c.act(s, "start_server", now, s.booted).body(before))
	if len(s.SSHKeys) == 0 {
		reply.RootPassword = new(rootPassword)
	}
	writeJSON(w, http.StatusCreated, reply)
	return nil
}

// allocate checks the name and takes a server out of the stock.
func (c *Cloud) allocate(wanted Server, now time.Time) (doom Doom, refused *refusal) {
	var clash, shortage *refusal
	count, ofType := 0, 0
	for _, other := range c.servers {
		if other.goneBy(now) {
			continue
		}
		if other.Type == wanted.Type {
			ofType++
		}
		if count++; other.Name == wanted.Name {
			clash = &refusal{http.StatusConflict, "uniqueness_error", "server name is already used"}
		}
	}
	group, offer := wanted.Labels[GroupLabel], wanted.Type+"@"+wanted.Location
	soldOut := exhausted(c.stock, group) || exhausted(c.offers, offer)
	switch typeLimit, limited := c.typeLimits[wanted.Type]; {
	case c.serverLimit != simkit.Unlimited && count >= c.serverLimit:
		shortage = &refusal{http.StatusForbidden, "resource_limit_exceeded", "server limit reached"}
	case limited && ofType >= typeLimit:
		shortage = &refusal{http.StatusForbidden, "resource_limit_exceeded", "shared core limit exceeded"}
	case wanted.PlacementGroup != 0 && len(c.placedIn(wanted.PlacementGroup, now)) >= maxPlaced:
		// The status is not documented. This one could pass for a bad token.
		shortage = &refusal{http.StatusForbidden, "placement_group_member_limit_reached", "the placement group has no room for another server"}
	case soldOut && !c.quirks.LateSoldOut:
		shortage = &refusal{http.StatusPreconditionFailed, soldOutCode, "the server type is unavailable in this location"}
	}
	if refused = cmp.Or(clash, shortage); c.quirks.StockFirst {
		refused = cmp.Or(shortage, clash)
	}
	switch {
	case refused != nil:
	case soldOut:
		doom = Doom{createCommand, soldOutCode}
	case len(c.doomed) > 0:
		doom, c.doomed = c.doomed[0], c.doomed[1:]
	default:
		take(c.stock, group)
		take(c.offers, offer)
	}
	return doom, refused
}

func exhausted(stock map[string]int, key string) bool {
	left, limited := stock[key]
	return limited && left == 0
}

func take(stock map[string]int, key string) {
	if stock[key] > 0 {
		stock[key]--
	}
}

func (c *Cloud) serveDelete(w http.ResponseWriter, r *http.Request, now time.Time) *refusal {
	s := c.find(r.PathValue("id"), now)
	switch {
	case s == nil:
		return notFound
	case s.Protected:
		return &refusal{http.StatusLocked, "protected", "the server is protected against deletion"}
	case c.isLocked(s, now):
		return &refusal{http.StatusLocked, "locked", "an action is running on the server"}
	}
	c.delete(s, now, c.deleteTime)
	writeJSON(w, http.StatusOK, schema.ServerDeleteResponse{Action: c.act(s, "delete_server", now, s.gone).body(now.Add(-time.Nanosecond))})
	return nil
}
