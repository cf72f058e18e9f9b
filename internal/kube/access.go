package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
)

type permission struct {
	Verb        string `json:"verb"`
	Resource    string `json:"resource"`
	Subresource string `json:"subresource,omitempty"`
}

var (
	toRead  = []permission{{"list", "nodes", ""}, {"watch", "nodes", ""}}
	toDrain = []permission{
		{"get", "nodes", ""}, {"patch", "nodes", ""}, {"delete", "nodes", ""}, {"list", "pods", ""}, {"create", "pods", "eviction"},
	}
)

// accessReview is as much of a SelfSubjectAccessReview as we use. Every user may make one.
type accessReview struct {
	Spec struct {
		ResourceAttributes permission `json:"resourceAttributes"`
	} `json:"spec"`
	Status struct {
		Allowed bool `json:"allowed"`
	} `json:"status,omitzero"`
}

// CheckAccess names the permissions that are missing for readiness and, if asked, for drains. It changes nothing.
func (c *Cluster) CheckAccess(ctx context.Context, drains bool) error {
	server, err := c.connect()
	if err != nil {
		return err
	}
	needed := toRead
	if drains {
		needed = slices.Concat(toRead, toDrain)
	}
	var missing []string
	for _, p := range needed {
		allowed, err := server.allows(ctx, p)
		if err != nil {
			return fmt.Errorf("ask for permissions: %w", err)
		}
		if !allowed {
			missing = append(missing, p.Verb+" "+path.Join(p.Resource, p.Subresource))
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("this user may not %s; docs/kubernetes.md has the ClusterRole", strings.Join(missing, ", "))
	}
	return nil
}

func (a api) allows(ctx context.Context, p permission) (bool, error) {
	var review accessReview
	review.Spec.ResourceAttributes = p
	body, err := json.Marshal(review)
	if err != nil {
		return false, err
	}
	result := a.request(http.MethodPost).AbsPath("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews").
		SetHeader("Content-Type", runtime.ContentTypeJSON).SetHeader("Accept", runtime.ContentTypeJSON).Body(body).Do(ctx)
	if err := result.Error(); err != nil {
		return false, err
	}
	if body, err = result.Raw(); err == nil {
		err = json.Unmarshal(body, &review)
	}
	return review.Status.Allowed, err
}
