package hcloud

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// The collections whose entries a create names by id.
const (
	SSHKeys         = "ssh_keys"
	Networks        = "networks"
	Firewalls       = "firewalls"
	PlacementGroups = "placement_groups"
)

var (
	locations    = []schema.ServerTypeLocation{{ID: 1, Name: "fsn1"}, {ID: 2, Name: "nbg1"}, {ID: 3, Name: "hel1"}}
	systemImages = []string{"ubuntu-24.04", "debian-12"}
	serverTypes  = map[string]schema.ServerType{
		"cpx22": {ID: 1, Name: "cpx22", Cores: 2, Memory: 4, Disk: 80, Architecture: "x86", Locations: locations},
		"cpx32": {ID: 2, Name: "cpx32", Cores: 4, Memory: 8, Disk: 160, Architecture: "x86", Locations: locations},
		"cax21": {ID: 3, Name: "cax21", Cores: 4, Memory: 8, Disk: 80, Architecture: "arm", Locations: locations},
	}
)

type snapshot struct {
	ID           int64             `json:"id"`
	Name         string            `json:"name,omitempty"`
	Architecture string            `json:"architecture"`
	Labels       map[string]string `json:"labels"`
}

type namedEntry struct {
	ID   int64  `json:"id"`
	Name string `json:"name"`
	// Servers are a placement group's members.
	Servers []int64 `json:"servers,omitempty"`
}

// AddNamed makes an entry of one of the collections, and returns its id.
func (c *Cloud) AddNamed(collection, name string) (id int64) {
	c.locked(func() {
		if c.named[collection] == nil {
			c.named[collection] = map[string]int64{}
		}
		id = c.newID()
		c.named[collection][name] = id
	})
	return id
}

// AddSnapshot makes an image for x86 or arm, and returns its id.
func (c *Cloud) AddSnapshot(architecture string, labels map[string]string) (id int64) {
	c.locked(func() {
		id = c.newID()
		c.images = append(c.images, snapshot{ID: id, Architecture: architecture, Labels: maps.Clone(labels)})
	})
	return id
}

// Retire announces that a location stops selling a server type at a time, which may have passed.
func (c *Cloud) Retire(serverType, location string, at time.Time) {
	c.locked(func() { c.retired[serverType+"@"+location] = at })
}

// offered is a server type with its retirements.
func (c *Cloud) offered(name string) schema.ServerType {
	serverType := serverTypes[name]
	serverType.Locations = slices.Clone(serverType.Locations)
	for i, location := range serverType.Locations {
		if at, retired := c.retired[name+"@"+location.Name]; retired {
			serverType.Locations[i].Deprecation = &schema.DeprecationInfo{Announced: at.AddDate(0, -3, 0), UnavailableAfter: at}
		}
	}
	return serverType
}

func (c *Cloud) placedIn(group int64, now time.Time) (ids []int64) {
	for _, s := range c.servers {
		if s.PlacementGroup == group && !s.goneBy(now) {
			ids = append(ids, s.id)
		}
	}
	return ids
}

func (c *Cloud) hasAll(collection string, ids ...int64) bool {
	known := slices.Collect(maps.Values(c.named[collection]))
	return !slices.ContainsFunc(ids, func(id int64) bool { return !slices.Contains(known, id) })
}

func wantsName(r *http.Request, name string) bool {
	return !r.URL.Query().Has("name") || r.URL.Query().Get("name") == name
}

func (c *Cloud) serveNamed(collection string) handler {
	return func(w http.ResponseWriter, r *http.Request, now time.Time) *refusal {
		var found []namedEntry
		for _, name := range slices.Sorted(maps.Keys(c.named[collection])) {
			if id := c.named[collection][name]; wantsName(r, name) && wantsID(r, id) {
				found = append(found, namedEntry{id, name, c.placedIn(id, now)})
			}
		}
		return writeFound(c, w, r, collection, found)
	}
}

func wantsID(r *http.Request, id int64) bool {
	return r.PathValue("id") == "" || r.PathValue("id") == strconv.FormatInt(id, 10)
}

// writeFound answers a search with a page, and a request for an id with its entry.
func writeFound[T any](c *Cloud, w http.ResponseWriter, r *http.Request, collection string, found []T) *refusal {
	switch {
	case r.PathValue("id") == "":
		return writePage(c, w, r, collection, found, maxPageSize)
	case len(found) == 0:
		return notFound
	}
	writeJSON(w, http.StatusOK, map[string]T{strings.TrimSuffix(collection, "s"): found[0]})
	return nil
}

func (c *Cloud) serveTypes(w http.ResponseWriter, r *http.Request, _ time.Time) *refusal {
	var found []schema.ServerType
	for _, name := range slices.Sorted(maps.Keys(serverTypes)) {
		if wantsName(r, name) {
			found = append(found, c.offered(name))
		}
	}
	return writePage(c, w, r, "server_types", found, maxPageSize)
}

func (c *Cloud) serveImages(w http.ResponseWriter, r *http.Request, _ time.Time) *refusal {
	query := r.URL.Query()
	found := slices.Clone(c.images)
	if name := query.Get("name"); slices.Contains(systemImages, name) {
		found = append(found, snapshot{ID: 1, Name: name, Architecture: "x86"}, snapshot{ID: 2, Name: name, Architecture: "arm"})
	}
	found = slices.DeleteFunc(found, func(image snapshot) bool {
		return !wantsName(r, image.Name) || !wantsID(r, image.ID) || !selects(query.Get("label_selector"), image.Labels) ||
			query.Has("architecture") && query.Get("architecture") != image.Architecture
	})
	return writeFound(c, w, r, "images", found)
}
