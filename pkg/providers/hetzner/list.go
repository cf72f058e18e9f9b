package hetzner

import (
	"context"
	"net/netip"
	"slices"
	"strconv"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/kit"
)

// pageSize is the most that the API allows.
const pageSize = 50

// member is a server, and what its status and its actions together say of it.
type member struct {
	*hcloud.Server
	state   providers.State
	failure error
}

// Observe implements [providers.Provider]. The account's groups share one reading, so that however many of them
// poll, they take one turn at the budget between them.
func (p *provider) Observe(ctx context.Context, group providers.Group, _ []providers.Followed) (providers.Observation, error) {
	all, err := p.lists.Do(ctx, struct{}{}, p.listAccount)
	if err != nil {
		return providers.Observation{}, err
	}
	seen := providers.Observation{Details: map[string]string{"labelSelector": p.selector(groupLabel + "=" + groupValue(group.Name))}}
	for _, m := range all {
		if p.isMember(m.Server, group.Name) {
			seen.Nodes = append(seen.Nodes, m.node())
		}
	}
	// Any name is a group here, so only the spec can be wrong. A group with servers must stay able to shrink,
	// even when its server type is no longer sold.
	if _, proven := p.proven.Load(group.Name); !proven && len(seen.Nodes) == 0 {
		if _, err := p.vet(ctx, group.Spec); err != nil {
			return providers.Observation{}, ofSpec(err)
		}
	}
	p.proven.Store(group.Name, true)
	return seen, nil
}

func (p *provider) listAccount(ctx context.Context) ([]member, error) {
	servers, err := p.listServers(ctx, p.selector(groupLabel))
	if err != nil {
		return nil, err
	}
	var failed []*hcloud.Action
	if since, inDoubt := p.births.inDoubt(servers); inDoubt {
		if failed, err = p.failedActions(ctx, since); err != nil {
			return nil, err
		}
	}
	return p.births.judge(servers, failed, p.settleTime), nil
}

func (p *provider) listServers(ctx context.Context, selector string) ([]*hcloud.Server, error) {
	readPage := func(number int) (page kit.Page[*hcloud.Server], err error) {
		var response *hcloud.Response
		err = p.read(ctx, "list servers", func(client *hcloud.Client) (_ *hcloud.Response, err error) {
			page.Items, response, err = client.Server.List(ctx, hcloud.ServerListOpts{
				ListOpts: hcloud.ListOpts{Page: number, PerPage: pageSize, LabelSelector: selector}, Sort: []string{"id:asc"},
			})
			return response, err
		})
		if err != nil {
			return page, err
		}
		paging := orZero(response.Meta.Pagination)
		if paging.Page != number || slices.ContainsFunc(page.Items, func(s *hcloud.Server) bool { return s.ID == 0 }) {
			// Read as an empty list, this would make every node look deleted.
			return page, providers.Errorf(providers.Transient, "list servers: the reply is not page %d of the servers", number)
		}
		page.Total, page.Last = paging.TotalEntries, paging.NextPage == 0
		return page, nil
	}
	return kit.Pages[*hcloud.Server, int64]{Of: "servers", ID: func(s *hcloud.Server) int64 { return s.ID }, Read: readPage}.All()
}

func (m member) node() providers.Node {
	id := strconv.FormatInt(m.ID, 10)
	node := providers.Node{
		ID: id, Name: m.Name, ProviderID: "hcloud://" + id, Zone: orZero(m.Location).Name, InstanceType: orZero(m.ServerType).Name,
		CreatedAt: m.Created, State: m.state, Step: m.Labels[stepLabel], Protected: m.Protection.Delete, Err: m.failure,
	}
	node.Slot, _ = strconv.Atoi(m.Labels[slotLabel]) // a server that no step made has none
	if !m.PublicNet.IPv4.IsUnspecified() {
		node.Addresses = append(node.Addresses, m.PublicNet.IPv4.IP.String())
	}
	// The API gives a network, whose first address is the server's.
	if network, ok := netip.AddrFromSlice(m.PublicNet.IPv6.IP); ok && !network.IsUnspecified() {
		node.Addresses = append(node.Addresses, network.Next().String())
	}
	for _, private := range m.PrivateNet {
		if private.IP != nil {
			node.Addresses = append(node.Addresses, private.IP.String())
		}
	}
	return node
}
