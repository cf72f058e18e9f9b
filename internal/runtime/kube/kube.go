// Package kube drains the Nodes of a Kubernetes cluster, and tells which are Ready.
//
// It uses client-go's REST client alone: the typed clientset would link every API group.
package kube

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/scaler/scaler/internal/base/userfile"
	"github.com/scaler/scaler/pkg/providers/kit"
)

const (
	// patience bounds one method's call, with all its requests.
	patience = 30 * time.Second
	// maxAsks bounds the drains, undrains and deletions under way, each of which makes one request at a time.
	maxAsks = 16
	// userAgent is also the manager that the API server notes for the fields that we write.
	userAgent = "scaler-worker"
)

// Cluster is a worker.Cluster.
type Cluster struct {
	// Log may be set before the first call.
	Log zerolog.Logger

	kubeconfig string
	slots      chan struct{}
	nodes      *nodeCache

	attachments       kit.Coalescer[struct{}, map[string][]string]
	lacksVolumeAccess sync.Once

	mu     sync.Mutex
	client *rest.RESTClient
}

// New reads and contacts nothing. Without a kubeconfig it uses KUBECONFIG, or else the cluster that it runs in.
func New(kubeconfig string) *Cluster {
	return &Cluster{Log: zerolog.Nop(), kubeconfig: kubeconfig, slots: make(chan struct{}, maxAsks), nodes: newNodeCache()}
}

// Close ends the watch on Nodes.
func (c *Cluster) Close() { c.nodes.close() }

// Load reads where the cluster is and how to log in, unless it has already. It contacts nothing.
func (c *Cluster) Load() error {
	_, err := c.connect()
	return err
}

func (c *Cluster) connect() (api, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.client != nil {
		return api{c.client}, nil
	}
	config, err := readConfig(c.kubeconfig)
	if err != nil {
		return api{}, err
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), policyv1.AddToScheme(scheme), storagev1.AddToScheme(scheme)); err != nil {
		return api{}, err
	}
	config.APIPath, config.GroupVersion = "/api", &corev1.SchemeGroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeProtobuf+","+runtime.ContentTypeJSON
	config.UserAgent, config.WarningHandler = userAgent, rest.NoWarnings{}
	// The slots bound the load. A rate limit would queue every group's readiness behind one group's evictions.
	config.QPS = -1
	c.client, err = rest.RESTClientFor(config)
	return api{c.client}, err
}

// readConfig never falls back from a kubeconfig to another cluster, where every machine would seem drained.
func readConfig(path string) (*rest.Config, error) {
	if mayBePasted(path) {
		return nil, fmt.Errorf("--kubeconfig %s is missing", userfile.Shown(path))
	}
	rules, source := &clientcmd.ClientConfigLoadingRules{ExplicitPath: path}, "--kubeconfig "+path
	if path == "" {
		paths := os.Getenv(clientcmd.RecommendedConfigPathEnvVar)
		if paths == "" {
			config, err := rest.InClusterConfig()
			if err != nil {
				return nil, fmt.Errorf("give --kubeconfig or KUBECONFIG, or run in a pod that has its service account's token: %w", err)
			}
			return config, nil
		}
		if slices.ContainsFunc(filepath.SplitList(paths), mayBePasted) {
			source = "KUBECONFIG " + userfile.Withheld
		} else {
			source = "KUBECONFIG " + paths
		}
		rules.Precedence = slices.DeleteFunc(filepath.SplitList(paths), mayBePasted)
	}
	merged, err := rules.Load()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*merged, "", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	switch {
	case clientcmd.IsEmptyConfig(err):
		return nil, fmt.Errorf("%s is missing, or has no current context with a cluster", source)
	case err != nil:
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	return config, nil
}

// mayBePasted is true of a path that names no file and may be a kubeconfig's text. The library would quote it.
func mayBePasted(path string) bool { return userfile.Shown(path) != path }

// Ready holds the provider ids that have a Node that is Ready, and no others.
func (c *Cluster) Ready(ctx context.Context, providerIDs []string) (map[string]bool, error) {
	server, err := c.connect()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	nodes, err := c.nodes.read(ctx, server, time.Time{})
	if err != nil {
		return nil, err
	}
	ready := map[string]bool{}
	for _, id := range providerIDs {
		for _, node := range nodes.of(id) {
			if node.ready {
				ready[id] = true
			}
		}
	}
	return ready, nil
}

// inTurn runs one ask when there is a slot for it.
func (c *Cluster) inTurn(ctx context.Context, ask func(context.Context, api) error) error {
	server, err := c.connect()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	select {
	case c.slots <- struct{}{}:
		defer func() { <-c.slots }()
		return ask(ctx, server)
	case <-ctx.Done():
		return fmt.Errorf("wait for other calls to Kubernetes: %w", ctx.Err())
	}
}
