package hcloud

import (
	"maps"
	"net/http"
	"slices"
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
		"cpx22": {ID: 1, Name: "cpx22", Cores: 2, Memory: 4, Architecture: "x86", Locations: locations},
		"cpx32": {ID: 2, Name: "cpx32", Cores: 4, Memory: 8, Architecture: "x86", Locations: locations},
		"cax21": {ID: 3, Name: "cax21", Cores: 4, Memory: 8, Architecture: "arm", Locations: locations},
	}
)

type snapshot struct {
	ID           int64             `json:"id"`
	Architecture string            `json:"architecture"`
	Labels       map[string]string `json:"labels"`
}

type namedEntry struct {
	ID   int64  `json:"id"`
	Name string `json:"name"`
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
		c.images = append(c.images, snapshot{id, architecture, maps.Clone(labels)})
	})
	return id
}

func (c *Cloud) hasAll(collection string, ids ...int64) bool {
	known := slices.Collect(maps.Values(c.named[collection]))
	return !slices.ContainsFunc(ids, func(id int64) bool { return !slices.Contains(known, id) })
}

func wantsName(r *http.Request, name string) bool {
	return !r.URL.Query().Has("name") || r.URL.Query().Get("name") == name
}

func (c *Cloud) serveNamed(collection string) handler {
	return func(w http.ResponseWriter, r *http.Request, _ time.Time) *refusal {
		var found []namedEntry
		for _, name := range slices.Sorted(maps.Keys(c.named[collection])) {
			if wantsName(r, name) {
				found = append(found, namedEntry{c.named[collection][name], name})
			}
		}
		return writePage(c, w, r, collection, found, maxPageSize)
	}
}

func (c *Cloud) serveTypes(w http.ResponseWriter, r *http.Request, _ time.Time) *refusal {
	var found []schema.ServerType
	for _, name := range slices.Sorted(maps.Keys(serverTypes)) {
		if wantsName(r, name) {
			found = append(found, serverTypes[name])
		}
	}
	return writePage(c, w, r, "server_types", found, maxPageSize)
}

func (c *Cloud) serveImages(w http.ResponseWriter, r *http.Request, _ time.Time) *refusal {
	query := r.URL.Query()
	found := slices.DeleteFunc(slices.Clone(c.images), func(image snapshot) bool {
		return !selects(query.Get("label_selector"), image.Labels) || query.Has("architecture") && query.Get("architecture") != image.Architecture
	})
	return writePage(c, w, r, "images", found, maxPageSize)
}
