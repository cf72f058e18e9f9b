package equinixmetal

import (
	"context"
	"math"
	"net/http"
	"slices"

	"github.com/packethost/packngo"

	"github.com/scaler/scaler/pkg/providers"
)

const (
	pageSize = 100
	// maxPasses is how often a list of several pages is read in the hope that it holds still.
	maxPasses = 5
	// maxPages stops a server whose pages never end.
	maxPages = 5000
)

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

// members picks a group's devices from the list of the cluster's, which all of the account's groups share.
func (p *provider) members(ctx context.Context, group string) ([]device, error) {
	all, err := p.lists.Do(ctx, struct{}{}, p.listCluster)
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

// listCluster returns every device that has the cluster's tag.
//
// Pages are cut by position. When a device leaves a page that has been read, another slides onto that page unseen,
// and if a third is made meanwhile even the total looks right. But a pass that shows all the devices of the one before
// proves that none of those left during it, so the earlier pass hid nothing, and the later one has all that it had.
func (p *provider) listCluster(ctx context.Context) ([]device, error) {
	var earlier *pass
	for range maxPasses {
		read, err := p.readPages(ctx, earlier != nil)
		if err != nil {
			return nil, err
		}
		if len(read.devices) >= read.total && (read.pages == 1 || earlier != nil && read.covers(earlier)) {
			return read.devices, nil
		}
		earlier = read
	}
	return nil, providers.Errorf(providers.Busy, "list devices: the pages did not add up in %d readings, as devices keep leaving", maxPasses)
}

// pass is one reading of all pages.
type pass struct {
	devices []device
	ids     map[string]bool
	pages   int
	// total is the least that any page gave as the list's length.
	total int
}

func (r *pass) covers(earlier *pass) bool {
	return !slices.ContainsFunc(earlier.devices, func(d device) bool { return !r.ids[d.ID] })
}

type devicePage struct {
	Devices []device `json:"devices"`
	Meta    *struct {
		Total    int           `json:"total"`
		LastPage int           `json:"last_page"`
		Next     *packngo.Href `json:"next"`
	} `json:"meta"`
}

func (p *provider) readPages(ctx context.Context, repeat bool) (*pass, error) {
	read := &pass{ids: map[string]bool{}, total: math.MaxInt}
	for read.pages < maxPages {
		read.pages++
		page, err := p.readPage(ctx, read.pages)
		if isKind(err, providers.Transient) && (repeat || read.pages > 1) {
			// If each failure threw away all that was read, a long list would never get through a flaky API.
			page, err = p.readPage(ctx, read.pages)
		}
		if err != nil {
			return nil, err
		}
		for _, d := range page.Devices {
			if !read.ids[d.ID] {
				read.ids[d.ID], read.devices = true, append(read.devices, d)
			}
		}
		read.total = min(read.total, page.Meta.Total)
		if page.Meta.Next == nil && read.pages >= page.Meta.LastPage {
			return read, nil
		}
	}
	return nil, providers.Errorf(providers.Transient, "list devices: the list has not ended after %d pages", maxPages)
}

func (p *provider) readPage(ctx context.Context, number int) (page devicePage, err error) {
	options := (&packngo.ListOptions{Page: number, PerPage: pageSize}).Filter("tag", clusterTag+p.ClusterName)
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
