// Package metal simulates the device calls of the Equinix Metal API, for one project.
package metal

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

// The simulated account.
const (
	ProjectID   = "0b1c2d3e-0000-4000-8000-000000000001"
	ClusterName = "sim"
	// OtherProjectID is a second project that the token can reach.
	OtherProjectID = "0b1c2d3e-0000-4000-8000-000000000002"

	unknownProjectID = "0b1c2d3e-0000-4000-8000-00000000dead"
	basePath         = "/metal/v1"
	driverPageSize   = 100
	maxPageSize      = 1000

	bootstrapID     = "simb00"
	bootstrapSecret = "simbootsecret016"
	userDataMark    = "sim-private-user-data"
	rootPassword    = "sim-root-password"
)

// Order is the order of a list.
type Order int

// The orders.
const (
	OldestFirst Order = iota
	NewestFirst
	ByID
)

// Hint is how a throttled reply says when to come back.
type Hint int

// The hints.
const (
	RetryAfterHint Hint = iota
	ResetHint           // X-RateLimit-Reset
	NoHint
)

// Quirks choose among the behaviours that the API's documentation leaves open. The zero value is one valid choice.
type Quirks struct {
	// SoldOutStatus answers a create without stock or without a reservation: 422 if zero, or 503.
	SoldOutStatus int
	// GoneStatus answers for a device that has left the project: 404 if zero, or 403.
	GoneStatus int
	// LockedStatus answers the delete of a locked device: 422 if zero, or 403.
	LockedStatus int
	// DeleteQueued lets a queued device be deleted.
	DeleteQueued bool
	// ForceDeletes lets force_delete remove a device that is locked or provisioning.
	ForceDeletes bool
	// StaleLists makes the list lag apply to devices that are gone as well: they stay listed, as they last were.
	StaleLists bool
	// SingleError words errors as {"error": …} rather than {"errors": […]}.
	SingleError bool
	// NoCatalogs serves no lists of metros, plans and operating systems, as an imitation of the API may not.
	NoCatalogs bool
	Order      Order
	Hint       Hint
}

// Cloud is a running simulator.
type Cloud struct {
	*simkit.Server
	token string
	files map[string]string // by account key

	mu       sync.Mutex
	quirks   Quirks
	revoked  bool
	readOnly bool
	devices  []*device // oldest first, gone ones too
	byID     map[string]*device
	history  map[string]*simkit.History

	stock        map[string]int // by group
	offers       map[offer]int
	planLimits   map[string]int
	reservations int
	deviceLimit  int
	doomed       []Doom

	bootTime, deleteTime, listLag time.Duration
	pageSize                      int
}

type offer struct{ metro, plan string }

var _ simkit.Cloud = (*Cloud)(nil)

// Start runs a simulator on a free loopback port until Close.
func Start() (*Cloud, error) {
	c := &Cloud{
		token: "sim" + rand.Text(), files: map[string]string{},
		byID: map[string]*device{}, history: map[string]*simkit.History{},
		stock: map[string]int{}, offers: map[offer]int{}, planLimits: map[string]int{}, deviceLimit: simkit.Unlimited, pageSize: maxPageSize,
	}
	var err error
	if c.Server, err = simkit.Start(newAPI(c)); err != nil {
		return nil, err
	}
	for key, secret := range map[string]string{"tokenFile": c.token, "bootstrapTokenIDFile": bootstrapID, "bootstrapTokenSecretFile": bootstrapSecret} {
		if c.files[key], err = c.SecretFile(key, secret+"\n"); err != nil {
			c.Close()
			return nil, fmt.Errorf("start a simulator: %w", err)
		}
	}
	return c, nil
}

// URL is the account's endpoint.
func (c *Cloud) URL() string { return c.Server.URL() + basePath }

// Token is the API token that the simulator accepts.
func (c *Cloud) Token() string { return c.token }

// Provider implements [simkit.Cloud].
func (c *Cloud) Provider() string { return "equinixmetal" }

// Account implements [simkit.Cloud].
func (c *Cloud) Account() providers.Values { return c.accountOf(ProjectID) }

func (c *Cloud) accountOf(project string) providers.Values {
	texts := map[string]string{"projectID": project, "clusterName": ClusterName, "apiServerEndpoint": "192.0.2.1:6443"}
	for key, path := range c.files {
		texts[key] = path
	}
	return simkit.Values(texts)
}

// Env implements [simkit.Cloud].
func (c *Cloud) Env() []string {
	return []string{"METAL_AUTH_TOKEN=" + c.token, "BOOTSTRAP_TOKEN_ID=" + bootstrapID, "BOOTSTRAP_TOKEN_SECRET=" + bootstrapSecret}
}

// Secrets implements [simkit.Cloud].
func (c *Cloud) Secrets() []string {
	return []string{c.token, bootstrapID, bootstrapSecret, userDataMark, rootPassword}
}

// Spec implements [simkit.Cloud].
func (c *Cloud) Spec(string) providers.Values { return specOf("") }

// CheckInSpec implements [simkit.Carrier].
func (c *Cloud) CheckInSpec(string) providers.Values { return specOf(simkit.CheckInLine) }

func specOf(moreUserData string) providers.Values {
	return simkit.Values(map[string]string{
		"metro": "sv", "plan": "c3.small.x86", "os": "ubuntu_22_04", "billing": "hourly",
		"cloudInit": "#!/bin/sh\n# " + userDataMark + "\njoin {{.NodeGroup}} {{.BootstrapTokenID}}.{{.BootstrapTokenSecret}}\n" + moreUserData,
	})
}

// Missing implements [simkit.Cloud].
func (c *Cloud) Missing() (account, spec providers.Values) {
	return c.accountOf(unknownProjectID), c.Spec("")
}

// AddGroup implements [simkit.Cloud]. The API has no groups, only tags, so there is nothing to make.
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

// SetPlanStock lets a metro deliver at most left more on-demand devices of a plan, or [simkit.Unlimited].
func (c *Cloud) SetPlanStock(metro, plan string, left int) {
	c.locked(func() { c.offers[offer{metro, plan}] = left })
}

// SetReservations sets how many hardware reservations are free. A new simulator has none.
func (c *Cloud) SetReservations(free int) { c.locked(func() { c.reservations = free }) }

// SetDeviceLimit sets the most devices that the account may have, or [simkit.Unlimited].
func (c *Cloud) SetDeviceLimit(limit int) { c.locked(func() { c.deviceLimit = limit }) }

// DoomNext makes the provisioning of the next devices end in these ways.
func (c *Cloud) DoomNext(dooms ...Doom) { c.locked(func() { c.doomed = append(c.doomed, dooms...) }) }

// SetBootTime implements [simkit.Cloud]. A device is queued for the first fifth of it.
func (c *Cloud) SetBootTime(d time.Duration) { c.locked(func() { c.bootTime = d }) }

// SetDeleteTime implements [simkit.Cloud].
func (c *Cloud) SetDeleteTime(d time.Duration) { c.locked(func() { c.deleteTime = d }) }

// SetListLag implements [simkit.Cloud].
func (c *Cloud) SetListLag(d time.Duration) { c.locked(func() { c.listLag = d }) }

// SetPageSize implements [simkit.Cloud].
func (c *Cloud) SetPageSize(size int) { c.locked(func() { c.pageSize = max(size, 1) }) }

// PageSize implements [simkit.Cloud].
func (c *Cloud) PageSize() (size int) {
	c.locked(func() { size = min(c.pageSize, driverPageSize) })
	return size
}

// Tags returns the two tags that make a device a member of the group.
func Tags(group string) []string { return []string{clusterTag, poolTagPrefix + group} }

const (
	clusterTag    = "k8s-cluster-" + ClusterName
	poolTagPrefix = "k8s-nodepool-"
)

func newUUID() string {
	var b [16]byte
	_, _ = rand.Read(b[:]) // it never fails
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

func isDeviceList(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/devices") }
