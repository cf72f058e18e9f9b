// Package ec2 simulates the instance calls of Amazon EC2 in one region, and the SQS queue that gets its events.
// It links no SDK.
//
// The account has the launch template [LaunchTemplate], the subnets subnet-a, subnet-b and subnet-c in a zone each, and
// the instance types c7i.large, c6i.large, m7i.xlarge, c7g.large and g5.xlarge.
package ec2

import (
	"encoding/json"
	"fmt"
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

const (
	// GroupTag makes an instance a member of the group that its value names.
	GroupTag = "scaler:group"
	// LaunchTemplate is the name of the only launch template, and LaunchTemplateID its id.
	LaunchTemplate, LaunchTemplateID = "runner", "lt-0123456789abcdef0"

	region       = "eu-west-1"
	keyID        = "SIMULATEDKEYID000002"
	keySecret    = "simulated/secret+instance/key"
	sessionToken = "simulated-session/token+2=="
	userDataMark = "sim-private-user-data"
	maxPageSize  = 1000
)

// Options say what the account has.
type Options struct {
	// Queue gives it an interruption queue.
	Queue bool
}

// Quirks choose among the behaviours that the API's documentation leaves open. The zero value is one valid choice.
type Quirks struct {
	// SoldOutRepeatLaunches has the identical repeat of a call that made nothing try again, and not replay the error.
	SoldOutRepeatLaunches bool
	// SoldOutIs500 refuses a call for which there is no stock at all with HTTP 500, and not with errors inside a 200.
	SoldOutIs500 bool
	// RepeatTellsOfTermination answers a repeat whose instances are all gone with IdempotentInstanceTerminated.
	RepeatTellsOfTermination bool
	// FleetsDrawInstances has fleets draw on the instance bucket of RunInstances, once limits are set.
	FleetsDrawInstances bool
	// TokenLife is how long a client token is remembered; zero means for ever.
	TokenLife time.Duration
}

// Cloud is a running simulator.
type Cloud struct {
	*simkit.Server
	// Queue is nil unless [Options] ask for it. It has a server of its own, so its calls are not among the Cloud's.
	Queue   *Queue
	account providers.Values

	mu        sync.Mutex
	quirks    Quirks
	revoked   bool
	denied    map[string]bool
	instances []*instance // oldest first, terminated ones too
	byID      map[string]*instance
	fleets    map[string]*fleet // by client token
	history   map[string]*simkit.History
	version   int // the launch template's latest and default

	stock      map[string]int // by group
	offerings  map[Offering]int
	spotQuota  int
	doomed     []string
	launchErrs []string
	buckets    map[string]*rate.Limiter
	throttled  int

	bootTime, deleteTime, listLag time.Duration
	pageSize                      int
}

var _ simkit.Carrier = (*Cloud)(nil)

// Start runs a simulator on a free loopback port until Close.
func Start(options Options) (*Cloud, error) {
	c := &Cloud{
		denied: map[string]bool{}, byID: map[string]*instance{}, fleets: map[string]*fleet{}, history: map[string]*simkit.History{},
		version: 1, stock: map[string]int{}, offerings: map[Offering]int{}, spotQuota: simkit.Unlimited, pageSize: maxPageSize,
	}
	var err error
	if c.Server, err = simkit.Start(api{c}); err != nil {
		return nil, err
	}
	account := map[string]string{"region": region}
	for key, secret := range map[string]string{"accessKeyIDFile": keyID, "secretAccessKeyFile": keySecret, "sessionTokenFile": sessionToken} {
		if account[key], err = c.SecretFile(key, secret); err != nil {
			c.Close()
			return nil, fmt.Errorf("start a simulator: %w", err)
		}
	}
	if options.Queue {
		if c.Queue, err = startQueue(c); err != nil {
			c.Close()
			return nil, err
		}
		account["interruptionQueue"], account["sqsEndpoint"] = c.Queue.address(), c.Queue.URL()
	}
	c.account = simkit.Values(account)
	return c, nil
}

// Close stops the simulator and its queue.
func (c *Cloud) Close() {
	if c.Server.Close(); c.Queue != nil {
		c.Queue.Close()
	}
}

// Provider implements [simkit.Cloud].
func (c *Cloud) Provider() string { return "ec2" }

// Account implements [simkit.Cloud].
func (c *Cloud) Account() providers.Values { return maps.Clone(c.account) }

// Env implements [simkit.Cloud].
func (c *Cloud) Env() []string {
	return []string{"AWS_ACCESS_KEY_ID=" + keyID, "AWS_SECRET_ACCESS_KEY=" + keySecret, "AWS_SESSION_TOKEN=" + sessionToken}
}

// Secrets implements [simkit.Cloud].
func (c *Cloud) Secrets() []string { return []string{keyID, keySecret, sessionToken, userDataMark} }

// Spec implements [simkit.Cloud]. It asks for Spot, of two types in two subnets.
func (c *Cloud) Spec(string) providers.Values { return specOf(LaunchTemplate, "") }

// CheckInSpec implements [simkit.Carrier].
func (c *Cloud) CheckInSpec(string) providers.Values {
	return specOf(LaunchTemplate, simkit.CheckInLine)
}

// Missing implements [simkit.Cloud].
func (c *Cloud) Missing() (account, spec providers.Values) { return c.Account(), specOf("missing", "") }

func specOf(template, moreUserData string) providers.Values {
	spec := simkit.Values(map[string]string{
		"launchTemplate": template, "market": Spot, "cloudInit": "#cloud-config\n# " + userDataMark + "\n" + moreUserData,
	})
	spec["instanceTypes"], spec["subnets"] = json.RawMessage(`["c7i.large","c6i.large"]`), json.RawMessage(`["subnet-a","subnet-b"]`)
	return spec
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

// Deny takes the permission for an action of EC2 away.
func (c *Cloud) Deny(action string) { c.locked(func() { c.denied[action] = true }) }

// SetQuirks replaces the quirks.
func (c *Cloud) SetQuirks(quirks Quirks) { c.locked(func() { c.quirks = quirks }) }

// NewTemplateVersion gives the launch template a further version, which becomes its default.
func (c *Cloud) NewTemplateVersion() { c.locked(func() { c.version++ }) }

// SetStock implements [simkit.Cloud].
func (c *Cloud) SetStock(group string, left int) { c.locked(func() { c.stock[group] = left }) }

// SetOfferingStock lets the offerings that match deliver at most left more instances between them, or [simkit.Unlimited].
// An empty field matches any.
func (c *Cloud) SetOfferingStock(match Offering, left int) {
	c.locked(func() { c.offerings[match] = left })
}

// SetSpotQuota sets the most Spot instances that the account may have, or [simkit.Unlimited].
func (c *Cloud) SetSpotQuota(limit int) { c.locked(func() { c.spotQuota = limit }) }

// DoomNext has the next instances die, with these state reasons, when their boot time is over.
func (c *Cloud) DoomNext(reasons ...string) {
	c.locked(func() { c.doomed = append(c.doomed, reasons...) })
}

// FailNextFleets has the next fleets launch nothing, each with one of these error codes inside its 200.
func (c *Cloud) FailNextFleets(codes ...string) {
	c.locked(func() { c.launchErrs = append(c.launchErrs, codes...) })
}

// SetBootTime implements [simkit.Cloud].
func (c *Cloud) SetBootTime(d time.Duration) { c.locked(func() { c.bootTime = d }) }

// SetDeleteTime implements [simkit.Cloud]. After it an instance is still listed, as terminated.
func (c *Cloud) SetDeleteTime(d time.Duration) { c.locked(func() { c.deleteTime = d }) }

// SetListLag implements [simkit.Cloud]. Until an instance is listed, TerminateInstances does not know it either.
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
