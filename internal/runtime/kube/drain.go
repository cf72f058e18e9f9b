package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/scaler/scaler/pkg/events"
)

// cordonMark is the annotation on a Node whose cordon is ours. It holds the time, for people.
const cordonMark = "scaler/cordoned"

var drained = events.DrainReply{Status: events.Drained}

func draining(format string, args ...any) events.DrainReply {
	return events.DrainReply{Status: events.Draining, Message: fmt.Sprintf(format, args...)}
}

// Drain takes a machine's drain one step further. All that it remembers is in the cluster.
func (c *Cluster) Drain(ctx context.Context, machine events.Node) (events.DrainReply, error) {
	return c.drain(ctx, machine, false)
}

// DrainUnlessLocalStorage is Drain, but that a pod with data on its Node's disk makes the machine refuse.
func (c *Cluster) DrainUnlessLocalStorage(ctx context.Context, machine events.Node) (events.DrainReply, error) {
	return c.drain(ctx, machine, true)
}

func (c *Cluster) drain(ctx context.Context, machine events.Node, keepLocalStorage bool) (reply events.DrainReply, err error) {
	if machine.ProviderID == "" {
		return reply, errors.New("its provider gives it no provider id to find its Node by")
	}
	err = c.inTurn(ctx, func(ctx context.Context, server api) error {
		// The shared list will do to find a Node, but only a new one shows that there is none.
		for _, after := range []time.Time{{}, time.Now()} {
			known, nodes, err := c.find(ctx, server, machine, after)
			if err != nil {
				return err
			}
			if len(nodes) > 0 {
				reply, err = c.drainNodes(ctx, server, nodes, keepLocalStorage)
				return err
			}
			if reply, err = spareLookalikes(ctx, server, known.lookalikes(machine)); err != nil || reply != drained {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return events.DrainReply{}, err
	}
	return reply, nil
}

// find returns a machine's Nodes as they are now, looking for them in a list that began after a time.
func (c *Cluster) find(ctx context.Context, server api, machine events.Node, after time.Time) (*index, []*corev1.Node, error) {
	known, err := c.nodes.read(ctx, server, after)
	if err != nil {
		return nil, nil, err
	}
	var nodes []*corev1.Node
	for _, e := range known.of(machine.ProviderID) {
		switch node, err := server.node(ctx, e.name); {
		case apierrors.IsNotFound(err):
		case err != nil:
			return nil, nil, err
		case parseProviderID(node.Spec.ProviderID) == e.machine:
			nodes = append(nodes, node)
		}
	}
	return known, nodes, nil
}

func (c *Cluster) drainNodes(ctx context.Context, server api, nodes []*corev1.Node, keepLocalStorage bool) (events.DrainReply, error) {
	// Objections come first, so that a machine that stays has lost no pod.
	loads := make([]load, len(nodes))
	for i, node := range nodes {
		var err error
		if loads[i], err = loadOn(ctx, server, node.Name, isReady(node)); err != nil {
			return events.DrainReply{}, err
		}
		why := nodeObjection(node)
		for _, pod := range slices.Concat(loads[i].work, loads[i].tolerant, loads[i].own) {
			why = cmp.Or(why, podObjection(pod, keepLocalStorage))
		}
		if why != "" {
			return events.DrainReply{Status: events.Refused, Message: why}, nil
		}
	}
	reply := drained
	for i, node := range nodes {
		if !node.Spec.Unschedulable {
			if err := server.setCordon(ctx, node, true, new(time.Now().UTC().Format(time.RFC3339))); err != nil {
				return events.DrainReply{}, fmt.Errorf("cordon Node %s: %w", node.Name, err)
			}
			// Its pods were listed before the cordon, and the scheduler may be binding one more.
			reply = draining("Node %s has just been cordoned", node.Name)
		}
		switch wait, err := c.clear(ctx, server, node, loads[i]); {
		case err != nil:
			return events.DrainReply{}, err
		case wait != "":
			reply = draining("%s", wait)
		}
	}
	return reply, nil
}

// clear works towards a cordoned Node that can go, and says what that waits for.
func (c *Cluster) clear(ctx context.Context, server api, node *corev1.Node, pods load) (wait string, err error) {
	if len(pods.work) > 0 {
		return moveWork(ctx, server, pods.work), nil
	}
	// Without a kubelet to unmount it, a volume is freed soonest by deleting the machine.
	if isReady(node) {
		if volume, err := c.attachedVolume(ctx, server, node, slices.Concat(pods.tolerant, pods.own)); err != nil || volume != "" {
			return fmt.Sprintf("volume %s is still attached to Node %s", volume, node.Name), err
		}
	}
	// These are not evicted, but their disruption budgets still have a say.
	return evictAll(ctx, server, pods.tolerant, metav1.DryRunAll), nil
}

// spareLookalikes keeps a machine that may be a working Node. Such a Node may as well be another's, so it is not touched.
func spareLookalikes(ctx context.Context, server api, lookalikes []entry) (events.DrainReply, error) {
	for _, e := range lookalikes {
		pods, err := loadOn(ctx, server, e.name, e.ready)
		if err != nil {
			return events.DrainReply{}, err
		}
		if len(pods.work)+len(pods.tolerant) > 0 || e.kept || (e.ready && !e.uninitialized) {
			return draining("Node %s has this machine's name or address, but not its provider id", e.name), nil
		}
	}
	return drained, nil
}

// Undrain lifts our cordon from a machine's Nodes, and nobody else's.
func (c *Cluster) Undrain(ctx context.Context, machine events.Node) error {
	return c.inTurn(ctx, func(ctx context.Context, server api) error {
		began := time.Now()
		_, nodes, err := c.find(ctx, server, machine, time.Time{})
		if err == nil && len(nodes) == 0 {
			_, nodes, err = c.find(ctx, server, machine, began)
		}
		if err != nil {
			return err
		}
		for _, node := range nodes {
			if _, marked := node.Annotations[cordonMark]; !marked {
				continue
			}
			if err := server.setCordon(ctx, node, cordonedByAnother(node), nil); err != nil {
				return fmt.Errorf("uncordon Node %s: %w", node.Name, err)
			}
		}
		return nil
	})
}

// cordonedByAnother notices a cordon that was lifted and set again, which leaves our mark in place.
func cordonedByAnother(node *corev1.Node) bool {
	return node.Spec.Unschedulable && slices.ContainsFunc(node.ManagedFields, func(managed metav1.ManagedFieldsEntry) bool {
		var written struct {
			Spec struct {
				Unschedulable *struct{} `json:"f:unschedulable"`
			} `json:"f:spec"`
		}
		return managed.Manager != userAgent && managed.FieldsV1 != nil &&
			json.Unmarshal(managed.FieldsV1.GetRawBytes(), &written) == nil && written.Spec.Unschedulable != nil
	})
}

// Forget deletes the Nodes of a machine that is gone.
func (c *Cluster) Forget(ctx context.Context, machine events.Node) error {
	return c.inTurn(ctx, func(ctx context.Context, server api) error {
		known, err := c.nodes.read(ctx, server, time.Time{})
		if err != nil {
			return err
		}
		// A Node's provider id never changes once it is set, so its UID stands for the machine.
		for _, e := range known.of(machine.ProviderID) {
			if err := server.deleteNode(ctx, e.name, e.uid); err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
				return fmt.Errorf("delete Node %s: %w", e.name, err)
			}
		}
		return nil
	})
}
