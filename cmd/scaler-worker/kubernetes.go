package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/scaler/scaler/internal/config"
	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/internal/runtime/kube"
	"github.com/scaler/scaler/pkg/providers"
)

func registerKubeconfigFlag(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVar(path, "kubeconfig", "", "kubeconfig `file` for the groups that use Kubernetes (default: KUBECONFIG, else the pod's own cluster)")
	cobra.CheckErr(cmd.MarkFlagFilename("kubeconfig"))
}

// loadCluster fails if a group needs a cluster and none is configured. It contacts nothing.
func loadCluster(cluster *kube.Cluster, cfg *config.Config) error {
	groups := cfg.KubernetesGroups()
	if len(groups) == 0 {
		return nil
	}
	if err := cluster.Load(); err != nil {
		return fmt.Errorf("group %s uses Kubernetes: %w", groups[0], err)
	}
	return nil
}

// checkCluster tries the permissions that the groups need, and counts the Ready Nodes of each that uses the cluster.
// Lists runs parallel to names, which is sorted.
func checkCluster(ctx context.Context, cfg *config.Config, cluster *kube.Cluster, names []string, lists []providers.Observation,
	timeout time.Duration, out io.Writer,
) (map[string]int, error) {
	groups := cfg.KubernetesGroups()
	if err := loadCluster(cluster, cfg); err != nil || len(groups) == 0 {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	drains := slices.ContainsFunc(groups, func(name string) bool { return cfg.Groups[name].Settings.Drain.Via == settings.Kubernetes })
	warning, err := cluster.CheckAccess(ctx, drains)
	if err != nil {
		return nil, fmt.Errorf("the Kubernetes cluster: %w", err)
	}
	if warning != "" {
		fmt.Fprintln(out, "warning: the Kubernetes cluster:", warning)
	}
	counts := map[string]int{}
	for _, name := range groups {
		at, _ := slices.BinarySearch(names, name)
		var ids []string
		for _, node := range lists[at].Nodes {
			ids = append(ids, node.ProviderID)
		}
		ready, err := cluster.Ready(ctx, ids)
		if err != nil {
			return nil, fmt.Errorf("the Kubernetes cluster: %w", err)
		}
		counts[name] = len(ready)
	}
	return counts, nil
}
