// Package hcloud simulates the server calls of the Hetzner Cloud API, for one project.
package hcloud

import (
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

const (
	// GroupLabel makes a server a member of the group that its value names.
	GroupLabel = "hcloud/node-group"

	basePath        = "/v1"
	defaultPageSize = 25
	maxPageSize     = 50
	// quotedToken is how much of the token a throttled reply repeats.
	quotedToken  = 12
	userDataMark = "sim-private-user-data"
	rootPassword = "sim-root-password"
)

// Quirks choose among the behaviours that the API's documentation leaves open. The zero value is one valid choice.
type Quirks struct {
	// StockFirst refuses a create for stock or quota before it looks at the name.
	StockFirst bool
	// LateSoldOut accepts a create without stock, and fails its action.
	LateSoldOut bool
	// FailedVanish takes a server away when its create_server action fails. Otherwise it stays, off.
	FailedVanish bool
	// LockedWhileCreated refuses to delete a server whose creation is under way.
	LockedWhileCreated bool
	// NoTotals leaves total_entries and last_page null.
	NoTotals bool
}

// Cloud is a running simulator.
type Cloud struct {
	*simkit.Server
	token, tokenFile string

	mu       sync.Mutex
	quirks   Quirks
	revoked  bool
	readOnly bool
	lastID   int64
	servers  []*server // oldest first, gone ones too
	actions  []*action
	named    map[string]map[string]int64 // by collection and name
	images   []snapshot
	history  map[string]*simkit.History

	stock       map[string]int       // by group
	offers      map[string]int       // by server type and location
	retired     map[string]time.Time // likewise
	typeLimits  map[string]int       // by server type
	serverLimit int
	doomed      []Doom
	refusals    []*refusal

	bootTime, deleteTime, listLag time.Duration
	pageSize                      int
}

var _ simkit.Cloud = (*Cloud)(nil)

// Start runs a simulator on a free loopback port until Close.
func Start() (*Cloud, error) {
	c := &Cloud{
		token: (rand.Text() + rand.Text() + rand.Text())[:64], lastID: 1 << 33, named: map[string]map[string]int64{},
		history: map[string]*simkit.History{}, stock: map[string]int{}, offers: map[string]int{},
		retired: map[string]time.Time{}, typeLimits: map[string]int{}, serverLimit: simkit.Unlimited, pageSize: maxPageSize,
	}
	var err error
	if c.Server, err = simkit.Start(newAPI(c)); err != nil {
		return nil, err
	}
	if c.tokenFile, err = c.SecretFile("token", c.token+"\n"); err != nil {
		c.Close()
		return nil, fmt.Errorf("start a simulator: %w", err)
	}
	return c, nil
}

// URL is the account's endpoint.
func (c *Cloud) URL() string { return c.Server.URL() + basePath }

// Provider implements [simkit.Cloud].
func (c *Cloud) Provider() string { return "hetzner" }

// Account implements [simkit.Cloud].
func (c *Cloud) Account() providers.Values {
	return simkit.Values(map[string]string{"tokenFile": c.tokenFile})
}

// Env implements [simkit.Cloud].
func (c *Cloud) Env() []string { return []string{"HCLOUD_TOKEN=" + c.token} }

// Secrets implements [simkit.Cloud].
func (c *Cloud) Secrets() []string {
	return []string{c.token, c.token[:quotedToken], userDataMark, rootPassword}
}

// Spec implements [simkit.Cloud].
func (c *Cloud) Spec(string) providers.Values { return specOf("cpx22", "") }

// CheckInSpec implements [simkit.Carrier].
func (c *Cloud) CheckInSpec(string) providers.Values { return specOf("cpx22", simkit.CheckInLine) }

// Missing implements [simkit.Cloud]. The token names the project, so all that can be missing is in the spec.
func (c *Cloud) Missing() (account, spec providers.Values) { return c.Account(), specOf("cx0", "") }

func specOf(serverType, moreUserData string) providers.Values {
	return simkit.Values(map[string]string{
		"serverType": serverType, "image": "ubuntu-24.04", "location": "fsn1", "userData": "#cloud-config\n# " + userDataMark + "\n" + moreUserData,
	})
}

// AddGroup implements [simkit.Cloud]. The API has no groups, only labels, so there is nothing to make.
func (c *Cloud) AddGroup(string) {}

// SetBounds implements [simkit.Cloud].
func (c *Cloud) SetBounds(string, providers.Bounds) error { return simkit.ErrUnsupported }

func (c *Cloud) locked(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

// Revoke implements [simkit.Cloud].
func (c *Cloud) Revoke() { c.locked(func() { c.revoked = true }) }

// SetReadOnly makes the token good for reads alone.
func (c *Cloud) SetReadOnly(readOnly bool) { c.locked(func() { c.readOnly = readOnly }) }

// SetQuirks replaces the quirks.
func (c *Cloud) SetQuirks(quirks Quirks) { c.locked(func() { c.quirks = quirks }) }

// SetStock implements [simkit.Cloud].
func (c *Cloud) SetStock(group string, left int) { c.locked(func() { c.stock[group] = left }) }

// SetTypeStock lets a location deliver at most left more servers of a type, or [simkit.Unlimited].
func (c *Cloud) SetTypeStock(serverType, location string, left int) {
	c.locked(func() { c.offers[serverType+"@"+location] = left })
}

// SetServerLimit sets the most servers that the project may have, or [simkit.Unlimited].
func (c *Cloud) SetServerLimit(limit int) { c.locked(func() { c.serverLimit = limit }) }

// SetTypeLimit sets the most servers of a type that the project's limit on cores allows.
func (c *Cloud) SetTypeLimit(serverType string, limit int) {
	c.locked(func() { c.typeLimits[serverType] = limit })
}

// DoomNext makes the creation of the next servers fail in these ways.
func (c *Cloud) DoomNext(dooms ...Doom) { c.locked(func() { c.doomed = append(c.doomed, dooms...) }) }

// RefuseNext answers the next create or delete with this error.
func (c *Cloud) RefuseNext(status int, code, message string) {
	c.locked(func() { c.refusals = append(c.refusals, &refusal{status, code, message}) })
}

// SetBootTime implements [simkit.Cloud]. A server is initializing, off and starting for a third of it each.
func (c *Cloud) SetBootTime(d time.Duration) { c.locked(func() { c.bootTime = d }) }

// SetDeleteTime implements [simkit.Cloud].
func (c *Cloud) SetDeleteTime(d time.Duration) { c.locked(func() { c.deleteTime = d }) }

// SetListLag implements [simkit.Cloud]. It holds for a search by name too.
func (c *Cloud) SetListLag(d time.Duration) { c.locked(func() { c.listLag = d }) }

// SetPageSize implements [simkit.Cloud].
func (c *Cloud) SetPageSize(size int) {
	c.locked(func() { c.pageSize = min(max(size, 1), maxPageSize) })
}

// PageSize implements [simkit.Cloud].
func (c *Cloud) PageSize() (size int) {
	c.locked(func() { size = c.pageSize })
	return size
}

func (c *Cloud) newID() int64 {
	c.lastID++
	return c.lastID
}
