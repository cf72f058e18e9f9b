package equinixmetal

import (
	"context"
	"net/http"
	"slices"

	"github.com/packethost/packngo"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/kit"
)

const pageSize = 100

// Observe implements [providers.Provider]. Twins are both reported: the worker knows which of them it has
// handed out, and removes the other as surplus.
func (p *provider) Observe(ctx context.Context, group providers.Group, _ []providers.Followed) (providers.Observation, error) {
	members, err := p.members(ctx, group.Name)
	if err != nil {
		return providers.Observation{}, err
	}
	seen := providers.Observation{Details: map[string]string{"projectID": p.ProjectID, "clusterName": p.ClusterName}}
	for _, d := range members {
		if d.State != stateDeleted {
			seen.Nodes = append(seen.Nodes, p.node(d))
		}
	}
	return seen, nil
}

// members picks a group's devices from the list of the cluster's, which all of the account's groups share. Once that
// takes several pages, a group that nobody shares it with asks for its own pool's.
func (p *provider) members(ctx context.Context, group string) ([]device, error) {
	tag := clusterTag + p.ClusterName
	if p.longCluster.Load() {
		tag = poolTag + group
	}
	all, err := p.lists.DoBatch(ctx, tag, p.listCovering)
	if err != nil {
		return nil, err
	}
	var members []device
	for _, d := range all {
		if p.isMember(d, group) {
			members = append(members, d)
		}
	}
	return members, nil
}

// listCovering gives each tag one list, which has at least the cluster's devices with that tag. The API filters by only one.
func (p *provider) listCovering(ctx context.Context, tags []string) (map[string][]device, error) {
	cluster, filter := clusterTag+p.ClusterName, tags[0]
	if len(tags) > 1 {
		filter = cluster
	}
	all, err := p.listTagged(ctx, filter)
	if err == nil && filter == cluster {
		p.longCluster.Store(len(all) > pageSize)
	}
	lists := map[string][]device{}
	for _, tag := range tags {
		lists[tag] = all
	}
	return lists, err
}

func (p *provider) listTagged(ctx context.Context, tag string) ([]device, error) {
	read := func(number int) (kit.Page[device], error) {
		page, err := p.readPage(ctx, tag, number)
		if err != nil {
			return kit.Page[device]{}, err
		}
		return kit.Page[device]{Items: page.Devices, Total: page.Meta.Total, Last: page.Meta.Next == nil && number >= page.Meta.LastPage}, nil
	}
	return kit.Pages[device, string]{Of: "devices", ID: func(d device) string { return d.ID }, Read: read}.All()
}

type devicePage struct {
	Devices []device `json:"devices"`
	Meta    *struct {
		Total    int           `json:"total"`
		LastPage int           `json:"last_page"`
		Next     *packngo.Href `json:"next"`
	} `json:"meta"`
}

func (p *provider) readPage(ctx context.Context, tag string, number int) (page devicePage, err error) {
	options := (&packngo.ListOptions{Page: number, PerPage: pageSize}).Filter("tag", tag)
	err = p.send(ctx, request{purpose: "list devices", method: http.MethodGet, path: options.WithQuery(p.devicesPath())}, &page)
	switch {
	case statusOf(err) == http.StatusNotFound:
		return page, providers.Errorf(providers.Permanent, "project %s was not found, so check projectID and endpoint: %w", p.ProjectID, err)
	case err != nil:
		return page, err
	case page.Devices == nil || page.Meta == nil || slices.ContainsFunc(page.Devices, func(d device) bool { return d.ID == "" }):
		// Read as an empty list, this would make every node look deleted.
		return page, providers.Errorf(providers.Transient, "list devices: the reply is not a page of devices")
	}
	return page, nil
}

func (p *provider) devicesPath() string { return "projects/" + p.ProjectID + "/devices" }
