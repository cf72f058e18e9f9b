package acme

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/providertest"
)

const token = "dummy-token"

func TestProvider(t *testing.T) {
	t.Setenv("ACME_TOKEN", token)
	providertest.Run(t, func(t *testing.T) providertest.Harness {
		c := startCloud(t)
		spec := providers.Values{"size": json.RawMessage(`"small"`)}
		return providertest.Harness{
			Driver:    Driver(),
			Account:   providers.Account{Endpoint: c.url},
			Groups:    [2]providers.Group{{Name: "a", Spec: spec}, {Name: "b", Spec: spec}},
			Inventory: c.inventory,
			// Each of these is optional, and turns on further checks.
			Requests: c.requests, SetStock: c.setStock, LoseReply: c.loseReply, BreakCredential: c.revoke, Secrets: []string{token},
		}
	})
}

// cloud is the API on loopback.
type cloud struct {
	url string

	mu              sync.Mutex
	groups          map[string]map[string]machine
	stock, received int
	lose, revoked   bool
}

func startCloud(t *testing.T) *cloud {
	c := &cloud{groups: map[string]map[string]machine{"a": {}, "b": {}}, stock: 100}
	mux := http.NewServeMux()
	mux.Handle("/groups/{group}/machines", c)
	mux.Handle("/groups/{group}/machines/{name}", c)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	c.url = server.URL
	return c
}

func (c *cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	defer c.lock()()
	c.received++
	group, name := c.groups[r.PathValue("group")], r.PathValue("name")
	m, exists := group[name]
	switch {
	case c.revoked || r.Header.Get("Authorization") != "Bearer "+token:
		w.WriteHeader(http.StatusUnauthorized)
		return
	case r.Method == http.MethodGet:
		_ = json.NewEncoder(w).Encode(slices.Collect(maps.Values(group)))
		return
	case r.Method == http.MethodDelete:
		delete(group, name)
	case exists:
	case c.stock == 0:
		w.WriteHeader(http.StatusConflict)
		return
	default:
		_ = json.NewDecoder(r.Body).Decode(&m)
		m.Name, m.Running = name, true
		group[name] = m
		c.stock--
	}
	if c.lose {
		c.lose = false
		panic(http.ErrAbortHandler)
	}
	_ = json.NewEncoder(w).Encode(m)
}

func (c *cloud) lock() (unlock func()) { c.mu.Lock(); return c.mu.Unlock }
func (c *cloud) requests() int         { defer c.lock()(); return c.received }
func (c *cloud) loseReply()            { defer c.lock()(); c.lose = true }
func (c *cloud) revoke()               { defer c.lock()(); c.revoked = true }

func (c *cloud) inventory(group providers.Group) []string {
	defer c.lock()()
	return slices.Collect(maps.Keys(c.groups[group.Name]))
}

func (c *cloud) setStock(group providers.Group, left int) providers.Group {
	defer c.lock()()
	c.stock = left
	return group
}
