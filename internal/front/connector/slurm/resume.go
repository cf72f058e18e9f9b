package slurm

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
)

const (
	// claimLife outlasts any job, since Slurm has no heartbeat that could renew a claim.
	claimLife = 10 * 365 * 24 * time.Hour
	markLabel = "slurm-life"
	// gatherTime lets the results of one boot share a step.
	gatherTime = 20 * time.Millisecond
)

// ErrFailed means that nodes got no machine.
var ErrFailed = errors.New("no machine")

// life is one powering up of a name.
type life struct {
	name, mark string
	// until is its claim's end, and so also says when it began.
	until time.Time
}

// resumption is one call of resume.
type resumption struct {
	*Cluster
	// open has the lives that wait, by the id of their request.
	open    map[string]life
	updates <-chan client.Update
	timeout time.Duration
	// failed has why lives got no machine, until Slurm is told.
	failed map[life]error
	faults []error
}

// Resume claims a machine for each of the nodes that Slurm is powering up, and returns once Slurm has their addresses.
// A node that can have none is failed at once, so that its job is requeued.
func (c *Cluster) Resume(ctx context.Context, names []string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r := &resumption{Cluster: c, open: map[string]life{}, failed: map[life]error{}}
	err := c.step(ctx, func(v *view) error {
		r.claim(ctx, v, names)
		return r.settle(ctx, v)
	})
	// One node's fault must not leave the others without their addresses.
	r.faults = append(r.faults, err)
	for patience := time.After(r.timeout + c.Patience); len(r.open) > 0; {
		if err := r.gather(patience); err != nil {
			return errors.Join(append(r.faults, err)...)
		}
		err := c.step(ctx, func(v *view) error {
			for past := range r.failed {
				if !v.current(past) {
					delete(r.failed, past)
				}
			}
			return r.settle(ctx, v)
		})
		r.faults = append(r.faults, err)
	}
	return errors.Join(r.faults...)
}

func (r *resumption) claim(ctx context.Context, v *view, names []string) {
	// A partition may allow longer than ResumeTimeout. Slurm's fail program ends the wait when its time is up.
	r.timeout = max(events.DefaultTimeout, v.resumeTimeout)
	var submissions []client.Submission
	for _, name := range names {
		node, group := v.nodes[name], r.Settings.groupOf[name]
		this := life{name: name, mark: node.mark, until: time.Now().Add(claimLife).Truncate(time.Millisecond)}
		switch {
		case !node.rising:
			r.Log.Info().Str("node", name).Msg("nothing to do: Slurm is not powering it up")
		case group == "":
			r.failed[this] = fmt.Errorf("%s maps it to no group", r.Settings.path)
		case v.unread != nil:
			r.failed[this] = v.unread
		case !slices.Contains(v.groups, group):
			r.failed[this] = fmt.Errorf("unknown group %q", group)
		default:
			for _, earlier := range v.claims[name] {
				// A life in which no slurmd registered leaves the mark as it was, but ends at ResumeTimeout.
				if earlier.group == group && earlier.Labels[markLabel] == this.mark && this.until.Sub(earlier.ExpiresAt) <= v.resumeTimeout {
					this.until = earlier.ExpiresAt
				} else {
					submissions = append(submissions, r.release(earlier, "it is of the name's earlier life"))
				}
			}
			delete(v.claims, name)
			id := name + "-" + strings.ToLower(rand.Text())
			r.Log.Info().Str("node", name).Str("group", group).Str("id", id).Msg("claiming")
			r.open[id], submissions = this, append(submissions, client.Submission{Group: group, Request: events.Request{
				ID: id, Action: events.Claim, Source: r.Settings.Source, Name: name, Count: 1, Until: this.until,
				Labels: map[string]string{markLabel: this.mark}, Timeout: r.timeout,
			}})
		}
	}
	if len(r.open) == 0 {
		return
	}
	var err error
	if r.updates, err = r.Scaler.Watch(ctx, client.Filter{Source: r.Settings.Source}); err == nil {
		_, err = r.publish(ctx, submissions)
	}
	if err != nil {
		for _, unsent := range r.open {
			r.failed[unsent] = err
		}
		clear(r.open)
	}
}

// gather waits until some of the open requests have ended.
func (r *resumption) gather(patience <-chan time.Time) error {
	var enough <-chan time.Time
	for {
		select {
		case <-enough:
			return nil
		case <-patience:
			return fmt.Errorf("%d claims have no result after %s", len(r.open), r.timeout)
		case update, ok := <-r.updates:
			if !ok {
				return fmt.Errorf("stopped while %d claims had no result", len(r.open))
			}
			id, fault := r.outcome(update)
			ended, own := r.open[id]
			if !own {
				continue
			}
			if delete(r.open, id); fault != nil {
				r.failed[ended] = fault
			}
			if enough == nil {
				enough = time.After(gatherTime)
			}
		}
	}
}

// outcome returns the id of the request that an update ends the wait for, if any.
func (r *resumption) outcome(update client.Update) (id string, fault error) {
	if event := update.Event; event != nil {
		// scaler would go on trying for minutes. It backs off only when no fallback or member is left.
		if event.Kind == events.Retrying && (event.Reason == events.OutOfStock || event.Reason == events.Quota) && event.NextTry.After(event.Time) {
			return event.ID, fmt.Errorf("%s: %s", event.Reason, event.Message)
		}
		return "", nil
	}
	switch result := update.Result; {
	case result.Outcome == events.Failed && result.Reason != events.Superseded:
		fault = fmt.Errorf("%s: %s", result.Reason, result.Message)
	case len(result.Nodes) > 0:
		_, fault = r.Settings.address(result.Nodes[0])
	}
	return update.Result.ID, fault
}

// current reports whether Slurm still waits for this life, and not for a later one.
func (v *view) current(l life) bool {
	node := v.nodes[l.name]
	return node.rising && node.mark == l.mark && !slices.ContainsFunc(v.claims[l.name], func(c claim) bool { return c.ExpiresAt.After(l.until) })
}

// settle fails the nodes that get no machine, and reconciles.
func (r *resumption) settle(ctx context.Context, v *view) error {
	var stopped []string
	for lost, why := range r.failed {
		r.Log.Warn().Str("node", lost.name).Err(why).Msg("failing the node")
		// scontrol takes quotes off, and a line break would split what it shows.
		reason := strings.Join(strings.Fields(strings.ReplaceAll(why.Error(), `"`, "'")), " ")
		err := r.Settings.update(ctx, lost.name, "State=POWER_DOWN_FORCE", fmt.Sprintf("Reason=scaler: %.200s", reason))
		if r.faults = append(r.faults, fmt.Errorf("%w for %s: %w", ErrFailed, lost.name, why), err); err == nil {
			v.nodes[lost.name], stopped = node{down: true}, append(stopped, lost.name)
		}
	}
	clear(r.failed)
	return r.reconcile(ctx, v, stopped)
}
