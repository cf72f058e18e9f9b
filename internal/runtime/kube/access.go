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
	Group       string `json:"group,omitempty"`
	Resource    string `json:"resource"`
	Subresource string `json:"subresource,omitempty"`
}

var (
	toRead  = []permission{{"list", "", "nodes", ""}, {"watch", "", "nodes", ""}}
	toDrain = []permission{
		{"get", "", "nodes", ""}, {"patch", "", "nodes", ""}, {"delete", "", "nodes", ""}, {"list", "", "pods", ""}, {"create", "", "pods", "eviction"},
	}
	toSeeVolumes = []permission{{"list", "storage.k8s.io", "volumeattachments", ""}, {"get", "", "persistentvolumeclaims", ""}}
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
// The warning names those that a drain can do without.
func (c *Cluster) CheckAccess(ctx context.Context, drains bool) (warning string, err error) {
	server, err := c.connect()
	if err != nil {
		return "", err
	}
	needed, wanted := toRead, []permission(nil)
	if drains {
		needed, wanted = slices.Concat(toRead, toDrain), toSeeVolumes
	}
	missing, err := server.denied(ctx, needed)
	if err != nil {
		return "", err
	}
	if missing != "" {
		return "", fmt.Errorf("this user may not %s; docs/kubernetes.md has the ClusterRole", missing)
	}
	if missing, err = server.denied(ctx, wanted); missing != "" {
		warning = fmt.Sprintf("this user may not %s, so %s", missing, withoutAttachments)
	}
	return warning, err
}

func (a api) denied(ctx context.Context, permissions []permission) (string, error) {
	var missing []string
	for _, p := range permissions {
		allowed, err := a.allows(ctx, p)
		if err != nil {
			return "", fmt.Errorf("ask for permissions: %w", err)
		}
		if !allowed {
			missing = append(missing, p.Verb+" "+path.Join(p.Resource, p.Subresource))
		}
	}
	return strings.Join(missing, ", "), nil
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
