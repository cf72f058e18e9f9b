package gateway

import (
	"hash/maphash"
	"net/http"
	"net/netip"
	"sync"
	"time"
)

const (
	// maxStrangers is how many calls with tokens that no worker has vouched for may be under way.
	maxStrangers    = 4096
	maxWaits        = 20_000
	maxWaitsOfANode = 2
	// generation is how many tokens are remembered for sure. Twice as many may be.
	generation = 100_000
	// addressSlots is how many allowances all addresses share, by a hash that nobody outside can predict.
	addressSlots = 4096
	ipv6Network  = 64
)

var (
	callPace    = pace{every: 50 * time.Millisecond, burst: 100}
	fetchPace   = pace{every: time.Second, burst: 10}
	failurePace = pace{every: 50 * time.Millisecond, burst: 500}

	errTooOften = problemf(http.StatusTooManyRequests, "too many calls; wait, and make this one again")
)

// pace is a rate limit whose whole state is the time at which its burst is restored. Unlike with a rate.Limiter,
// what was taken can be given back later.
type pace struct {
	every time.Duration
	burst int
}

func (p pace) take(restored *time.Time) bool {
	now := time.Now()
	owed := max(restored.Sub(now), 0) + p.every
	if owed > time.Duration(p.burst)*p.every {
		return false
	}
	*restored = now.Add(owed)
	return true
}

// door limits the calls of nodes. A token that a worker has vouched for has allowances of its own, and shares none with
// strangers, so no flood of bad tokens holds it up. Only such tokens take memory.
type door struct {
	mu sync.Mutex
	// recent and older are by proof. When recent is full, those that have not called since the last time are dropped.
	recent, older    map[string]*regular
	seed             maphash.Seed
	failures         [addressSlots]time.Time
	strangers, waits int
}

type regular struct {
	calls, fetches time.Time
	waits          int
}

func newDoor() *door { return &door{recent: map[string]*regular{}, seed: maphash.MakeSeed()} }

// visit is one call. Its node is nil until a worker has vouched for the token.
type visit struct {
	door         *door
	group, proof string
	node         *regular
	failures     *time.Time
	waiting      bool
}

// enter counts a stranger's call as a failure until it turns out to be none. After an error, there is no leaving.
func (d *door) enter(group, proof, remote string) (*visit, error) {
	v := &visit{door: d, group: group, proof: proof}
	d.mu.Lock()
	defer d.mu.Unlock()
	if v.node = d.find(proof); v.node != nil {
		if !callPace.take(&v.node.calls) {
			return v, errTooOften
		}
		return v, nil
	}
	v.failures = &d.failures[maphash.Comparable(d.seed, networkOf(remote))%addressSlots]
	if d.strangers >= maxStrangers || !failurePace.take(v.failures) {
		return v, errTooOften
	}
	d.strangers++
	return v, nil
}

// networkOf takes an IPv6 network for one address, since one machine may have all of it.
func networkOf(remote string) netip.Addr {
	parsed, _ := netip.ParseAddrPort(remote)
	address := parsed.Addr().Unmap()
	if address.Is6() {
		return netip.PrefixFrom(address, ipv6Network).Masked().Addr()
	}
	return address
}

func (d *door) find(proof string) *regular {
	node := d.recent[proof]
	if node == nil {
		if node = d.older[proof]; node != nil {
			d.remember(proof, node)
		}
	}
	return node
}

func (d *door) remember(proof string, node *regular) {
	if len(d.recent) >= generation {
		d.older, d.recent = d.recent, map[string]*regular{}
	}
	d.recent[proof] = node
}

func (v *visit) known() bool { return v.node != nil }

// recognise takes note that a worker has vouched for the token.
func (v *visit) recognise() {
	if v.known() {
		return
	}
	d := v.door
	d.mu.Lock()
	defer d.mu.Unlock()
	d.strangers--
	v.refund()
	if v.node = d.find(v.proof); v.node == nil {
		v.node = &regular{}
		d.remember(v.proof, v.node)
	}
}

func (v *visit) refund() { *v.failures = v.failures.Add(-failurePace.every) }

// mayWait gives a known node's call one of the places for long polls. A stranger waits in the place that it has.
func (v *visit) mayWait() bool {
	if v.waiting || !v.known() {
		return true
	}
	d := v.door
	d.mu.Lock()
	defer d.mu.Unlock()
	if v.waiting = d.waits < maxWaits && v.node.waits < maxWaitsOfANode; v.waiting {
		d.waits++
		v.node.waits++
	}
	return v.waiting
}

// mayFetch spares a source's responder, for which each secret may be a call to another service.
func (v *visit) mayFetch() bool {
	v.door.mu.Lock()
	defer v.door.mu.Unlock()
	return fetchPace.take(&v.node.fetches)
}

func (v *visit) leave(refused bool) {
	d := v.door
	d.mu.Lock()
	defer d.mu.Unlock()
	if v.waiting {
		d.waits--
		v.node.waits--
	}
	if !v.known() {
		d.strangers--
	}
	if refused {
		delete(d.recent, v.proof)
		delete(d.older, v.proof)
	} else if !v.known() {
		v.refund()
	}
}
