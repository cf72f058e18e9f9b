package hetzner

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/kit"
)

// stepLife is how long a step is remembered after a send.
const stepLife = time.Hour

type stepID struct{ group, key string }

// stepEntry is what this provider knows of a step. Safety does not rest on it: it saves requests and name clashes,
// and keeps a resend from filling again the slot of a server that has been deleted since.
type stepEntry struct {
	mu   sync.Mutex
	made map[int]*hcloud.Server
	// clashed has when each slot's name was last refused as taken.
	clashed map[int]time.Time
	// doubt is the latest time at which a send may have made a server that is not in made. It is zero if none can have.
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

// Grow implements [providers.Provider]. Whatever the error, the receipt has every server known to be the step's.
func (p *provider) Grow(ctx context.Context, group providers.Group, step providers.GrowStep) (providers.GrowReceipt, error) {
	id := stepID{group.Name, step.Key}
	entry, known := p.steps.Get(id)
	if !known {
		entry = &stepEntry{made: map[int]*hcloud.Server{}, clashed: map[int]time.Time{}}
		if step.Resend {
			entry.doubt = time.Now()
		}
	}
	p.steps.Put(id, entry, stepLife)
	err := (&growth{p, group, step, entry}).send(ctx)

	var receipt providers.GrowReceipt
	entry.locked(func() {
		for _, slot := range slices.Sorted(maps.Keys(entry.made)) {
			// Only a list, which also reads the actions, can tell that a server is ready.
			receipt.Nodes = append(receipt.Nodes, member{Server: entry.made[slot], state: providers.Pending}.node())
		}
	})
	return receipt, err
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
	g.entry.locked(func() { doubt = g.entry.doubt })
	settled := doubt.Add(g.settleTime)
	if began.Before(settled) && kit.IsKind(err, providers.OutOfStock, providers.Quota, providers.Transient, providers.Permanent) {
		// The API may refuse for stock or quota before it looks at the name, so a slot may hold a server that is not listed yet.
		return &providers.Error{
			Kind: providers.Busy, RetryAfter: max(time.Until(settled), 0),
			Err: fmt.Errorf("waiting until lists show what an earlier send made: %w", err),
		}
	}
	return err
}

// look notes the servers that earlier sends made. Probing with creates would be as safe, but Hetzner has blocked
// an account for repeated name clashes.
func (g *growth) look(ctx context.Context) error {
	servers, err := g.listServers(ctx, g.selector(stepLabel+"="+g.step.Key))
	for _, server := range servers {
		if slot, own := g.slotOf(server); own {
			g.adopt(slot, server)
		}
	}
	return err
}

// slotOf goes by the labels, since a server can be renamed.
func (g *growth) slotOf(server *hcloud.Server) (slot int, own bool) {
	slot, err := strconv.Atoi(server.Labels[slotLabel])
	return slot, err == nil && g.isMember(server, g.group.Name) && server.Labels[stepLabel] == g.step.Key
}

func (g *growth) adopt(slot int, server *hcloud.Server) {
	g.entry.locked(func() { g.entry.made[slot] = server })
	g.births.expect(server)
}

// fill makes the servers that the step still lacks.
func (g *growth) fill(ctx context.Context) error {
	var slots []int
	g.entry.locked(func() {
		for slot := range g.step.Count {
			if g.entry.made[slot] == nil {
				slots = append(slots, slot)
			}
		}
	})
	if len(slots) == 0 {
		return nil
	}
	opts, err := g.order(ctx)
	if err != nil {
		return ofSpec(err)
	}
	return ofSpec(kit.CreateEach(len(slots), func(i int) error { return g.create(ctx, opts, slots[i]) }))
}

// order is what the step's creates have in common.
func (g *growth) order(ctx context.Context) (opts hcloud.ServerCreateOpts, err error) {
	s, err := readSpec(g.group.Spec)
	if err != nil {
		return opts, err
	}
	if s.ServerType == "" || s.Image == "" {
		return opts, providers.Errorf(providers.Permanent, "the spec needs a serverType and an image")
	}
	if opts, err = g.resolve(ctx, s); err != nil {
		return opts, err
	}
	opts.Labels = map[string]string{}
	maps.Copy(opts.Labels, s.Labels)
	opts.Labels[groupLabel], opts.Labels[stepLabel] = groupValue(g.group.Name), g.step.Key
	if g.ClusterName != "" {
		opts.Labels[clusterLabel] = g.ClusterName
	}
	opts.UserData, err = s.userData()
	return opts, err
}

func (g *growth) create(ctx context.Context, opts hcloud.ServerCreateOpts, slot int) (err error) {
	opts.Name, opts.Labels = g.serverName(g.group.Name, g.step.Key, slot), maps.Clone(opts.Labels)
	opts.Labels[slotLabel] = strconv.Itoa(slot)
	if opts.UserData, err = kit.FillUserData(opts.UserData, g.step.CheckIn, g.group.Name, opts.Name, slot, maxUserDataBytes); err != nil {
		return err
	}
	var clashed time.Time
	if g.entry.locked(func() { clashed = g.entry.clashed[slot] }); !clashed.IsZero() {
		// Once lists have had their time, a name that they lack is free again.
		overdue := time.Since(clashed) > g.settleTime
		if found, err := g.claim(ctx, opts.Name, slot); found || !overdue || !kit.IsKind(err, providers.Busy) {
			return err
		}
	}

	var made *hcloud.Server
	purpose := "create a " + opts.ServerType.Name + " in " + opts.Location.Name
	err = g.write(ctx, purpose, []string{opts.UserData, g.step.CheckIn.Token(slot)}, func(client *hcloud.Client) (*hcloud.Response, error) {
		result, response, err := client.Server.Create(ctx, opts)
		made = result.Server // and not the root password
		return response, err
	})
	if err == nil && made.ID == 0 {
		err = providers.Errorf(providers.Unknown, "%s: the reply names no server", purpose)
	}
	switch {
	case err == nil:
		made.Labels = opts.Labels
		g.adopt(slot, made)
	case hasCode(err, hcloud.ErrorCodeUniquenessError):
		g.entry.locked(func() { g.entry.clashed[slot] = time.Now() })
		_, err = g.claim(ctx, opts.Name, slot)
	case kit.IsKind(err, providers.Unknown):
		g.entry.locked(func() { g.entry.doubt = time.Now() })
	}
	return err
}

// claim fetches the server that has a slot's name, and adopts it if its labels are the step's.
func (g *growth) claim(ctx context.Context, name string, slot int) (found bool, err error) {
	var server *hcloud.Server
	err = g.read(ctx, "look up server "+name, func(client *hcloud.Client) (response *hcloud.Response, err error) {
		server, response, err = client.Server.GetByName(ctx, name)
		return response, err
	})
	if server == nil {
		// The step has, as far as anybody knows, a server that the receipt lacks.
		g.entry.locked(func() {
			if clashed := g.entry.clashed[slot]; clashed.After(g.entry.doubt) {
				g.entry.doubt = clashed
			}
		})
		switch {
		case err == nil:
			err = providers.Errorf(providers.Busy, "the name %s is taken, but lists do not show its server yet", name)
		case kit.IsKind(err, providers.Transient, providers.Permanent):
			err = kit.WithKind(providers.Unknown, err)
		}
		return false, err
	}
	if labelled, own := g.slotOf(server); !own || labelled != slot {
		// A new step has other names.
		return true, providers.Errorf(providers.Transient, "the name %s is taken by server %d, which is not this group's and is left alone", name, server.ID)
	}
	g.adopt(slot, server)
	return true, nil
}
