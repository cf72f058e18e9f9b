package worker

import (
	"context"
	"fmt"

	"github.com/scaler/scaler/internal/config"
	"github.com/scaler/scaler/pkg/events"
)

// Cluster is the Kubernetes cluster that machines join; docs/kubernetes.md says what scaler-worker's does.
// Its methods are called concurrently, and may be repeated by any worker. Each must bound its own time.
//
// A group with drain.keepLocalStorage calls a further method, DrainUnlessLocalStorage, in place of Drain and with its
// signature. Without that method, its nodes are never drained.
type Cluster interface {
	// Ready tells which of the machines have a Node that is Ready. If it cannot tell, it returns an error.
	Ready(ctx context.Context, providerIDs []string) (map[string]bool, error)
	// Drain moves work off a machine, without waiting for it to end. It is called until it answers Drained or Refused.
	Drain(ctx context.Context, node events.Node) (events.DrainReply, error)
	// Undrain puts a machine that stays back in service.
	Undrain(ctx context.Context, node events.Node) error
	// Forget deletes the Node of a machine that is gone.
	Forget(ctx context.Context, node events.Node) error
}

func checkCluster(cfg *config.Config, cluster Cluster) error {
	if groups := cfg.KubernetesGroups(); len(groups) > 0 && cluster == nil {
		return fmt.Errorf("group %s has drain.via or readiness set to kubernetes, which needs Options.Kubernetes", groups[0])
	}
	return nil
}
