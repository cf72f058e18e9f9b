// Package ess simulates Alibaba Cloud Auto Scaling on loopback, for the unmodified SDK.
//
// It runs no timer: instances and activities are a few timestamps, and a group catches up when somebody looks.
package ess

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

// Region is the only region that has groups.
const Region = "cn-hangzhou"

const (
	keyID     = "LTAIsimulatedKeyId0001"
	keySecret = "simulatedKeySecret/with+signs"
	userData  = "c2ltdWxhdGVkLWJvb3RzdHJhcC10b2tlbg=="
	maxPage   = 50
)

// Options choose the groups' mode, and between the readings that ESS's documentation leaves open.
type Options struct {
	// DesiredCapacity gives groups a desired capacity, which the cloud keeps working towards.
	DesiredCapacity bool

	// RefusalSpendsToken has a token repeat its first answer even if that was a refusal.
	RefusalSpendsToken bool
	// TokenLifetime is how long a token is remembered; zero means for ever.
	TokenLifetime time.Duration
	// TokensPerGroup scopes a token to its action and group, rather than to the account.
	TokensPerGroup bool
	// OldestActivityFirst reverses the order of a group's history.
	OldestActivityFirst bool
	// DeltaOnDesired adds a relative adjustment to the desired capacity, rather than to the stable count.
	DeltaOnDesired bool
	// TotalsOmitTransit leaves joining and leaving instances out of a group's totals.
	TotalsOmitTransit bool
	// DeferLaunch ignores SyncActivity: only the desired capacity moves, and another activity launches.
	DeferLaunch bool
	// OmitActivityID leaves the id out of ScaleWithAdjustment's answer where there is a desired capacity.
	OmitActivityID bool
	// RefuseSoldOut refuses a scale-out with no stock at once, rather than failing its activity.
	RefuseSoldOut bool
	// NoChangeWhileDraining refuses a TotalCapacity that equals the count with leaving instances included.
	NoChangeWhileDraining bool
	// RepeatedRemovalCounts lowers the desired capacity again for an instance that is already leaving.
	RepeatedRemovalCounts bool
	// KeepPending treats an instance that is still joining as invalid for removal.
	KeepPending bool
	// LagRemovals applies the list lag to removals as well as to new instances.
	LagRemovals bool
	// ThrottleCode is the code of a throttled request; empty means Throttling.
	ThrottleCode string
	// SoldOutCode is the code of an activity that found no stock; empty means OperationDenied.NoStock.
	SoldOutCode string
}

// Cloud is a running simulator.
type Cloud struct {
	*simkit.Server
	options            Options
	idFile, secretFile string

	mu                        sync.Mutex
	keys                      map[string]accessKey
	nonces                    map[string]bool
	tokens                    map[string]spentToken
	groups                    []*group
	activities                map[string]*activity
	bootTime, deleteTime, lag time.Duration
	pageSize                  int
	serial                    int
	refusals                  map[string][]*apiError
	mismatches                int
}

var _ simkit.Cloud = (*Cloud)(nil)

// Start serves an account with no groups until Close.
func Start(options Options) (*Cloud, error) {
	c := &Cloud{
		options: options, pageSize: maxPage,
		keys: map[string]accessKey{keyID: {secret: keySecret}}, nonces: map[string]bool{}, tokens: map[string]spentToken{},
		activities: map[string]*activity{}, refusals: map[string][]*apiError{},
	}
	var err error
	if c.Server, err = simkit.Start(api{c}); err != nil {
		return nil, err
	}
	if c.idFile, err = c.SecretFile("access-key-id", keyID); err == nil {
		c.secretFile, err = c.SecretFile("access-key-secret", keySecret)
	}
	if err != nil {
		c.Close()
		return nil, fmt.Errorf("start the ESS simulator: %w", err)
	}
	return c, nil
}

// change runs do with every group up to date, and lets them react to it.
func (c *Cloud) change(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.catchUp()
	do()
	c.catchUp()
}

// with panics at a group that was not added, which is a mistake in the test.
func (c *Cloud) with(name string, do func(*group)) {
	c.change(func() {
		i := slices.IndexFunc(c.groups, func(g *group) bool { return g.name == name })
		if i < 0 {
			panic("ess: no group " + name)
		}
		do(c.groups[i])
	})
}

func (c *Cloud) withInstance(name, id string, do func(*group, *instance)) {
	c.with(name, func(g *group) {
		i := g.instance(id)
		if i == nil {
			panic("ess: no instance " + id)
		}
		do(g, i)
	})
}

func (c *Cloud) newID(prefix string) string {
	c.serial++
	return fmt.Sprintf("%s-sim%08d", prefix, c.serial)
}

// Provider implements [simkit.Cloud].
func (c *Cloud) Provider() string { return "alicloud" }

// Account implements [simkit.Cloud].
func (c *Cloud) Account() providers.Values {
	return simkit.Values(map[string]string{"region": Region, "accessKeyIDFile": c.idFile, "accessKeySecretFile": c.secretFile})
}

// Env implements [simkit.Cloud].
func (c *Cloud) Env() []string {
	return []string{"ALIBABA_CLOUD_ACCESS_KEY_ID=" + keyID, "ALIBABA_CLOUD_ACCESS_KEY_SECRET=" + keySecret}
}

// Secrets implements [simkit.Cloud].
func (c *Cloud) Secrets() []string { return []string{keyID, keySecret, userData, "Signature="} }

// Revoke implements [simkit.Cloud].
func (c *Cloud) Revoke() { c.change(func() { clear(c.keys) }) }

// AddGroup implements [simkit.Cloud].
func (c *Cloud) AddGroup(name string) {
	c.change(func() {
		c.groups = append(c.groups, &group{
			id: "asg-" + name, name: name, max: 2000, stock: simkit.Unlimited, hasDesired: c.options.DesiredCapacity,
			configurationID: c.newID("asc"), source: Source{InstanceType: "ecs.g6.large"}, tags: map[string]string{},
		})
	})
}

// Spec implements [simkit.Cloud].
func (c *Cloud) Spec(name string) (spec providers.Values) {
	c.with(name, func(g *group) { spec = simkit.Values(map[string]string{"scalingGroupID": g.id}) })
	return spec
}

// Missing implements [simkit.Cloud].
func (c *Cloud) Missing() (account, spec providers.Values) {
	return c.Account(), simkit.Values(map[string]string{"scalingGroupID": "asg-0000nosuchgroup"})
}

// Inventory implements [simkit.Cloud].
func (c *Cloud) Inventory(name string) (ids []string) {
	c.with(name, func(g *group) {
		for _, i := range g.live() {
			ids = append(ids, i.id)
		}
	})
	return ids
}

// History implements [simkit.Cloud].
func (c *Cloud) History(name string) (history simkit.History) {
	c.with(name, func(g *group) { history = g.history.Clone() })
	return history
}

// AddOutside implements [simkit.Cloud].
func (c *Cloud) AddOutside(name string, count int) (ids []string) {
	c.with(name, func(g *group) {
		a := c.begin(g, "")
		for range count {
			ids = append(ids, c.create(g, a, 0).id)
		}
		g.desired += count
	})
	return ids
}

// DeleteOutside implements [simkit.Cloud].
func (c *Cloud) DeleteOutside(name, id string) {
	c.withInstance(name, id, func(g *group, i *instance) {
		if i.live() {
			c.destroy(g, c.begin(g, ""), i, 0)
			g.desired--
		}
	})
}

// Protect implements [simkit.Cloud].
func (c *Cloud) Protect(name, id string, protected bool) {
	state := ""
	if protected {
		state = stateProtected
	}
	c.SetState(name, id, state)
}

// SetBounds implements [simkit.Cloud]. As in ESS, a bound that passes the group's size moves the size.
func (c *Cloud) SetBounds(name string, bounds providers.Bounds) error {
	c.with(name, func(g *group) {
		g.min, g.max = bounds.Min, bounds.Max
		g.desired = g.clamp(g.desired)
		if live := len(g.live()); !g.hasDesired && g.clamp(live) != live {
			c.resize(g, c.begin(g, ""), g.clamp(live))
		}
	})
	return nil
}

// SetStock implements [simkit.Cloud]. A group that is short of its desired capacity tries again at once.
func (c *Cloud) SetStock(name string, left int) {
	c.with(name, func(g *group) { g.stock, g.nextLaunch = left, time.Time{} })
}

// SetBootTime implements [simkit.Cloud].
func (c *Cloud) SetBootTime(d time.Duration) { c.change(func() { c.bootTime = d }) }

// SetDeleteTime implements [simkit.Cloud].
func (c *Cloud) SetDeleteTime(d time.Duration) { c.change(func() { c.deleteTime = d }) }

// SetListLag implements [simkit.Cloud]. A group's own counters do not lag.
func (c *Cloud) SetListLag(d time.Duration) { c.change(func() { c.lag = d }) }

// PageSize implements [simkit.Cloud].
func (c *Cloud) PageSize() (size int) {
	c.change(func() { size = c.pageSize })
	return size
}

// SetPageSize implements [simkit.Cloud].
func (c *Cloud) SetPageSize(size int) { c.change(func() { c.pageSize = min(max(size, 1), maxPage) }) }
