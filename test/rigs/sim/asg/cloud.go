// Package asg simulates Amazon EC2 Auto Scaling.
//
// Where the API's documentation is silent it takes the reading that is hardest on a client: terminating an instance
// again decrements again, a bare decrease takes the oldest instance, and a booting instance is never protected.
package asg

import (
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

const (
	region       = "eu-west-1"
	zone         = region + "a"
	instanceType = "m7i.large"

	keyID        = "SIMULATEDKEYID000001"
	keySecret    = "simulated/secret+access/key"
	sessionToken = "simulated-session/token+1=="

	defaultMax      = 2000
	defaultPageSize = 50
)

// Cloud is a running simulator of one account in one region.
type Cloud struct {
	*simkit.Server
	account providers.Values

	mu       sync.Mutex
	groups   map[string]*group
	revoked  bool
	serial   int
	pageSize int
	// nodeGroups are by their path in the API of EKS.
	nodeGroups map[string]NodeGroup
	denied     []string
	// stamped is when the newest activity began.
	stamped time.Time

	bootTime, deleteTime, listLag, readLag time.Duration
}

var _ simkit.Cloud = (*Cloud)(nil)

// Start returns a cloud with no groups. The caller closes it.
func Start() (*Cloud, error) {
	c := &Cloud{groups: map[string]*group{}, nodeGroups: map[string]NodeGroup{}, pageSize: defaultPageSize}
	var err error
	if c.Server, err = simkit.Start(api{c}); err != nil {
		return nil, err
	}
	account := map[string]string{"region": region}
	for key, secret := range map[string]string{"accessKeyIDFile": keyID, "secretAccessKeyFile": keySecret, "sessionTokenFile": sessionToken} {
		if account[key], err = c.SecretFile(key, secret); err != nil {
			c.Close()
			return nil, err
		}
	}
	c.account = simkit.Values(account)
	return c, nil
}

// Provider implements [simkit.Cloud].
func (c *Cloud) Provider() string { return "aws" }

// Account implements [simkit.Cloud].
func (c *Cloud) Account() providers.Values { return maps.Clone(c.account) }

// Key returns the one credential that the cloud accepts.
func (c *Cloud) Key() (id, secret, token string) { return keyID, keySecret, sessionToken }

// Env implements [simkit.Cloud].
func (c *Cloud) Env() []string {
	return []string{"AWS_ACCESS_KEY_ID=" + keyID, "AWS_SECRET_ACCESS_KEY=" + keySecret, "AWS_SESSION_TOKEN=" + sessionToken}
}

// Secrets implements [simkit.Cloud].
func (c *Cloud) Secrets() []string { return []string{keyID, keySecret, sessionToken} }

func (c *Cloud) locked(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
}

// with runs do on a group that is up to date, and lets the group react.
func (c *Cloud) with(name string, do func(*group)) {
	c.locked(func() {
		g := c.groups[name]
		if g == nil {
			panic(fmt.Sprintf("asg: no group %q was added", name))
		}
		g.advance()
		do(g)
		g.advance()
	})
}

// Revoke implements [simkit.Cloud].
func (c *Cloud) Revoke() { c.locked(func() { c.revoked = true }) }

// AddGroup implements [simkit.Cloud].
func (c *Cloud) AddGroup(name string) {
	c.locked(func() {
		c.groups[name] = &group{
			cloud: c, name: name, max: defaultMax, stock: simkit.Unlimited, tags: map[string]string{}, suspended: map[string]bool{},
			source: Source{TemplateID: "lt-0123456789abcdef0", Version: "1"},
		}
	})
}

// Spec implements [simkit.Cloud].
func (c *Cloud) Spec(name string) providers.Values {
	return simkit.Values(map[string]string{"autoScalingGroup": name})
}

// Missing implements [simkit.Cloud].
func (c *Cloud) Missing() (account, spec providers.Values) {
	return c.Account(), c.Spec("no such group")
}

// Inventory implements [simkit.Cloud].
func (c *Cloud) Inventory(name string) (ids []string) {
	c.with(name, func(g *group) {
		for _, i := range g.instances {
			if !i.leaving() && i.state != warmed {
				ids = append(ids, i.id)
			}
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
		for range count {
			i := g.launch(time.Time{})
			i.state, i.activity.Status = inService, successful
			ids = append(ids, i.id)
		}
		g.desired += count
	})
	return ids
}

// DeleteOutside implements [simkit.Cloud].
func (c *Cloud) DeleteOutside(name, id string) {
	c.with(name, func(g *group) {
		if i := g.find(id); i != nil && !i.leaving() {
			if i.counted() {
				g.desired--
			}
			g.terminate(i)
			i.state, i.due = terminating, time.Time{}
		}
	})
}

// Protect implements [simkit.Cloud]. It sets the instance's flag for protection from scale-in.
func (c *Cloud) Protect(name, id string, protected bool) {
	c.with(name, func(g *group) { g.find(id).protected = protected })
}

// SetBounds implements [simkit.Cloud].
func (c *Cloud) SetBounds(name string, bounds providers.Bounds) error {
	c.with(name, func(g *group) {
		g.min, g.max = bounds.Min, bounds.Max
		g.desired = min(max(g.desired, g.min), g.max)
	})
	return nil
}

// SetStock implements [simkit.Cloud].
func (c *Cloud) SetStock(name string, left int) { c.with(name, func(g *group) { g.stock = left }) }

// SetBootTime implements [simkit.Cloud].
func (c *Cloud) SetBootTime(d time.Duration) { c.locked(func() { c.bootTime = d }) }

// SetDeleteTime implements [simkit.Cloud].
func (c *Cloud) SetDeleteTime(d time.Duration) { c.locked(func() { c.deleteTime = d }) }

// SetListLag implements [simkit.Cloud].
func (c *Cloud) SetListLag(d time.Duration) { c.locked(func() { c.listLag = d }) }

// PageSize implements [simkit.Cloud].
func (c *Cloud) PageSize() (size int) {
	c.locked(func() { size = c.pageSize })
	return size
}

// SetPageSize implements [simkit.Cloud]. The API pages groups and not their instances, but any page may be short:
// a group with more instances than this comes after pages that are empty.
func (c *Cloud) SetPageSize(size int) { c.locked(func() { c.pageSize = size }) }
