// Package slurm is Slurm's power-saving programs. Each node that Slurm has powered up has one claim, of its name.
//
// A call only prompts: what it does follows from the state that Slurm shows at that moment. So one that is late or
// repeated does no harm, and the next makes up for one that was lost.
package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"github.com/rs/zerolog"

	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
)

const (
	lockPoll    = 20 * time.Millisecond
	lockTimeout = 5 * time.Minute
)

// Cluster keeps a source's claims in step with one Slurm cluster.
type Cluster struct {
	Settings *Settings
	Scaler   *client.Client
	// Patience bounds a call that needs only NATS to answer.
	Patience time.Duration
	Log      zerolog.Logger
}

// claim is one of the source's, in any group: the settings may have changed since it was made.
type claim struct {
	events.ClaimStatus
	group   string
	machine *events.Node
}

// view is both sides at one moment.
type view struct {
	controller
	groups []string
	claims map[string][]claim
	// unread is why groups and claims are empty.
	unread error
}

// step has act decide on a fresh view. Calls take turns, because a release cannot be conditional: one that was
// decided before a name's next claim must also be stored before it.
func (c *Cluster) step(ctx context.Context, act func(*view) error) error {
	lock := flock.New(c.Settings.path, flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	waiting, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	if _, err := lock.TryLockContext(waiting, lockPoll); err != nil {
		return fmt.Errorf("lock %s, which must be on a local disk: %w", c.Settings.path, err)
	}
	v := c.readClaims(ctx)
	var err error
	if v.controller, err = c.Settings.readController(ctx); err != nil {
		return errors.Join(v.unread, err)
	}
	return act(v)
}

func (c *Cluster) readClaims(ctx context.Context) *view {
	ctx, cancel := context.WithTimeout(ctx, c.Patience)
	defer cancel()
	statuses, err := c.Scaler.Statuses(ctx)
	if err != nil {
		return &view{unread: fmt.Errorf("read scaler's claims: %w", err)}
	}
	v := &view{claims: map[string][]claim{}}
	for _, status := range statuses {
		v.groups = append(v.groups, status.Group)
		held := map[string]*events.Node{}
		for i, machine := range status.Nodes {
			held[machine.ID] = &status.Nodes[i].Node
		}
		for _, found := range status.Claims {
			if found.Source != c.Settings.Source || found.Pool != "" {
				continue
			}
			own := claim{ClaimStatus: found, group: status.Group}
			if len(found.Nodes) > 0 {
				own.machine = held[found.Nodes[0]]
			}
			v.claims[found.Name] = append(v.claims[found.Name], own)
		}
	}
	return v
}

// Suspend gives back the machines of nodes that Slurm has powered down, or has given up on.
func (c *Cluster) Suspend(ctx context.Context, names []string) error {
	return c.step(ctx, func(v *view) error { return c.reconcile(ctx, v, names) })
}

// Sync makes up for calls that were lost, and names the claims that it cannot judge.
func (c *Cluster) Sync(ctx context.Context) error {
	return c.step(ctx, func(v *view) error { return errors.Join(c.reconcile(ctx, v, nil), v.strays()) })
}

// reconcile ends the claims of nodes that are down, and gives Slurm the addresses of the rest. A node that Slurm
// does not show counts as down only if it is among those that Slurm has said are stopped.
func (c *Cluster) reconcile(ctx context.Context, v *view, stopped []string) error {
	if v.unread != nil {
		return v.unread
	}
	for _, name := range stopped {
		if _, shown := v.nodes[name]; !shown {
			v.nodes[name] = node{down: true}
		}
		// Its claim may be stored, and not yet read by a worker.
		if group := c.Settings.groupOf[name]; len(v.claims[name]) == 0 && slices.Contains(v.groups, group) {
			v.claims[name] = []claim{{ClaimStatus: events.ClaimStatus{Name: name}, group: group}}
		}
	}
	var releases []client.Submission
	for _, name := range slices.Sorted(maps.Keys(v.claims)) {
		if v.nodes[name].down {
			for _, ended := range v.claims[name] {
				releases = append(releases, c.release(ended, "Slurm has powered the node down"))
			}
		}
	}
	if _, err := c.publish(ctx, releases); err != nil {
		return err
	}
	var faults []error
	for name, node := range v.nodes {
		switch claims := v.claims[name]; {
		case node.timedOut && c.Settings.groupOf[name] != "":
			// Slurm would never use the name again, though its next machine is another.
			c.Log.Info().Str("node", name).Msg("returning the name to service")
			faults = append(faults, c.Settings.update(ctx, name, "State=RESUME"))
		case !node.down && len(claims) == 1 && claims[0].machine != nil:
			faults = append(faults, c.introduce(ctx, name, node, *claims[0].machine))
		}
	}
	return errors.Join(faults...)
}

// release names the claim's machine, so that it is deleted whatever the group's reuse: its slurmd has this name.
func (c *Cluster) release(ended claim, why string) client.Submission {
	c.Log.Info().Str("node", ended.Name).Str("group", ended.group).Strs("machines", ended.Nodes).Str("why", why).Msg("releasing")
	request := events.Request{Action: events.Release, Source: c.Settings.Source, Name: ended.Name, Reason: why}
	if len(ended.Nodes) > 0 {
		request.Nodes = ended.Nodes
	}
	return client.Submission{Group: ended.group, Request: request}
}

func (c *Cluster) publish(ctx context.Context, submissions []client.Submission) ([]client.Receipt, error) {
	if len(submissions) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, c.Patience)
	defer cancel()
	return c.Scaler.PublishAll(ctx, submissions)
}

// introduce tells Slurm where a node's machine is, unless it knows.
func (c *Cluster) introduce(ctx context.Context, name string, shown node, machine events.Node) error {
	address, err := c.Settings.address(machine)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	var fields []string
	if address != "" && address != shown.address {
		fields = append(fields, "NodeAddr="+address)
	}
	// scontrol would read other text as a hostlist.
	if host := cmp.Or(machine.Name, machine.ID); host != shown.host && hostName.MatchString(host) {
		fields = append(fields, "NodeHostname="+host)
	}
	if len(fields) == 0 {
		return nil
	}
	c.Log.Info().Str("node", name).Str("machine", machine.ID).Str("address", address).Msg("giving Slurm the machine")
	return c.Settings.update(ctx, name, fields...)
}

// strays names the claims whose nodes Slurm does not show. They may be another cluster's, so they stay.
func (v *view) strays() error {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(v.claims)), func(name string) bool {
		_, shown := v.nodes[name]
		return shown
	})
	return about(names, "claimed, but not shown by Slurm; if no such node runs, end the claim with: slurm suspend NAME")
}

// about is one fault of any number of nodes.
func about(names []string, fault string) error {
	const listed = 8
	if len(names) == 0 {
		return nil
	}
	slices.Sort(names)
	if more := len(names) - listed; more > 0 {
		return fmt.Errorf("%v and %d more: %s", names[:listed], more, fault)
	}
	return fmt.Errorf("%v: %s", names, fault)
}
