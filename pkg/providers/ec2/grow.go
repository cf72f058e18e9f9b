package ec2

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/internal/awsauth"
	"github.com/scaler/scaler/pkg/providers/kit"
)

// stepLife is how long a step is remembered after a send.
const stepLife = time.Hour

// stepEntry is what this provider knows of a step. Safety rests on the client tokens and on lists, not on this.
type stepEntry struct {
	mu   sync.Mutex
	made map[string]instance
	// spent has the slots whose fleets EC2 is known to have had. Slot 0 also stands for a fleet of the whole step.
	spent map[int]bool
	// refusal is why such a fleet fell short, if its reply was heard.
	refusal error
	// doubt is the latest time at which a send may have made an instance that is not in made. It is zero if none can have.
	doubt time.Time
}

func (e *stepEntry) locked(use func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	use()
}

// growth is one send of a grow step.
type growth struct {
	*provider
	group providers.Group
	step  providers.GrowStep
	entry *stepEntry
}

// Grow implements [providers.Provider]. Whatever the error, the receipt has every instance known to be the step's.
func (p *provider) Grow(ctx context.Context, group providers.Group, step providers.GrowStep) (providers.GrowReceipt, error) {
	g := &growth{provider: p, group: group, step: step}
	var known bool
	if g.entry, known = p.steps.Get(g.clientToken(0)); !known {
		if g.entry = (&stepEntry{made: map[string]instance{}, spent: map[int]bool{}}); step.Resend {
			g.entry.doubt = time.Now()
		}
	}
	p.steps.Put(g.clientToken(0), g.entry, stepLife)
	err := g.send(ctx)

	var made []instance
	g.entry.locked(func() {
		for _, id := range slices.Sorted(maps.Keys(g.entry.made)) {
			made = append(made, g.entry.made[id])
		}
	})
	receipt, price := providers.GrowReceipt{}, p.pricer(ctx, made)
	for _, i := range made {
		node := i.node()
		node.Price = price(i)
		receipt.Nodes = append(receipt.Nodes, node)
	}
	return receipt, err
}

// clientToken has 64 characters, which is the most that EC2 takes.
func (g *growth) clientToken(slot int) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q %d", g.ClusterName, g.group.Name, g.step.Key, slot)))
}

func (g *growth) send(ctx context.Context) error {
	var doubt time.Time
	g.entry.locked(func() { doubt = g.entry.doubt })
	began := time.Now()
	if !doubt.IsZero() {
		if err := g.look(ctx); kit.IsKind(err, providers.Transient, providers.Permanent) {
			// That this send failed says nothing of the earlier ones, and a definite error would start a new step beside them.
			return kit.WithKind(providers.Unknown, err)
		} else if err != nil {
			return err
		}
	}
	err := g.fill(ctx)
	g.entry.locked(func() {
		switch doubt = g.entry.doubt; {
		case len(g.entry.made) >= g.step.Count:
			err = nil
		case err == nil && g.entry.refusal != nil:
			err = g.entry.refusal
		case err == nil:
			err = providers.Errorf(providers.Transient, "an earlier send reached EC2, which shows %d of its %d instances", len(g.entry.made), g.step.Count)
		}
	})
	if began.Before(doubt.Add(g.settleTime)) && kit.IsKind(err, providers.OutOfStock, providers.Quota, providers.Transient, providers.Permanent) {
		// Such an error vouches for the receipt.
		return providers.Errorf(providers.Busy, "waiting until lists show what an earlier send made: %w", err)
	}
	return ofSpec(err)
}

// look notes the instances that earlier sends made. Their fleets are not sent again, since nobody knows how long EC2
// keeps a token, and since another worker's user data would not match.
func (g *growth) look(ctx context.Context) error {
	members, err := g.members(ctx, g.group.Name, filter("tag:"+stepTag, g.step.Key))
	for _, i := range members {
		g.adopt(i)
	}
	return err
}

func (g *growth) adopt(i instance) {
	slot, _ := strconv.Atoi(i.tag(slotTag))
	if g.entry.locked(func() { g.entry.made[i.id()], g.entry.spent[slot] = i, true }); i.state() == providers.Pending {
		g.await(i.id())
	}
}

// fill sends the fleets that the step still lacks: one for each slot if each has its own user data, and else one for all.
func (g *growth) fill(ctx context.Context) error {
	fleets := 1
	if g.step.CheckIn != nil {
		fleets = g.step.Count
	}
	var slots []int
	g.entry.locked(func() {
		for slot := range fleets {
			if !g.entry.spent[slot] && len(g.entry.made) < g.step.Count {
				slots = append(slots, slot)
			}
		}
	})
	if len(slots) == 0 {
		return nil
	}
	s, err := readSpec(g.group.Spec)
	if err != nil {
		return err
	}
	userData, err := s.userData()
	if err != nil {
		return err
	}
	return kit.CreateEach(len(slots), func(i int) error { return g.launch(ctx, s, userData, slots[i]) })
}

func (g *growth) launch(ctx context.Context, s spec, userData string, slot int) error {
	f, err := g.fleet(s, userData, slot)
	if err != nil {
		return err
	}
	reply, err := call(ctx, g.provider, g.client.CreateFleet, f.input, f.secrets...)
	if err == nil && reply.FleetId == nil {
		err = providers.Errorf(providers.Unknown, "CreateFleet: the reply names no fleet")
	}
	if code := awsauth.RefusalOf(err).Code; code == codeMismatch || code == codeTerminated {
		// An earlier send arrived. Only lists can tell what it made, which is nothing if it met no stock.
		g.entry.locked(func() { g.entry.spent[slot], g.entry.doubt = true, time.Now() })
		return nil
	}
	if kit.IsKind(err, providers.Unknown) {
		g.entry.locked(func() { g.entry.doubt = time.Now() })
	}
	if err != nil {
		return err
	}
	made := f.instances(reply)
	for _, i := range made {
		g.adopt(i)
	}
	// A full fleet has errors too, for the offerings that it passed over.
	if len(made) < f.count {
		err = shortfall(len(made), f.count, reply.Errors, f.secrets...)
		g.entry.locked(func() {
			if g.entry.spent[slot], g.entry.refusal = true, err; f.count == g.step.Count {
				// This reply speaks for every send of the step.
				g.entry.doubt = time.Time{}
			}
		})
	}
	return err
}
