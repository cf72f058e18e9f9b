package drain

import (
	"context"
	"errors"

	"github.com/scaler/scaler/pkg/events"
)

// ErrNoCluster is the answer of a worker that has no Cluster, to a group whose agreed settings still need one.
var ErrNoCluster = errors.New("this worker has no Kubernetes cluster")

// Cluster is a Kubernetes cluster, as worker.Cluster describes it.
type Cluster interface {
	Ready(ctx context.Context, providerIDs []string) (map[string]bool, error)
	Drain(ctx context.Context, node events.Node) (events.DrainReply, error)
	Undrain(ctx context.Context, node events.Node) error
	Forget(ctx context.Context, node events.Node) error
}

// StorageKeeper is a Cluster that can serve drain.keepLocalStorage.
type StorageKeeper interface {
	DrainUnlessLocalStorage(ctx context.Context, node events.Node) (events.DrainReply, error)
}
