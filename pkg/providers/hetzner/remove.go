package hetzner

import (
	"context"
	"fmt"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/kit"
)

// Remove implements [providers.Provider].
func (p *provider) Remove(ctx context.Context, group providers.Group, step providers.RemoveStep) (providers.RemoveReceipt, error) {
	return kit.RemoveEach(step.IDs, func(text string) error {
		id, isID := parseID(text)
		if !isID {
			return nil
		}
		return p.remove(ctx, group.Name, id)
	})
}

// remove reads the server itself first, since a list may still show a label that has been taken off.
func (p *provider) remove(ctx context.Context, group string, id int64) error {
	var server *hcloud.Server
	err := p.read(ctx, fmt.Sprint("read server ", id), func(client *hcloud.Client) (response *hcloud.Response, err error) {
		server, response, err = client.Server.GetByID(ctx, id)
		return response, err
	})
	switch {
	case err != nil:
		return err
	case server == nil, server.Status == hcloud.ServerStatusDeleting:
	case server.ID != id:
		return providers.Errorf(providers.Transient, "read server %d: the reply is not that server", id)
	case !p.isMember(server, group):
		return nil
	case server.Protection.Delete:
		return providers.Errorf(kinds[hcloud.ErrorCodeProtected], "server %d is protected against deletion", id)
	case server.Locked:
		return providers.Errorf(providers.Busy, "server %d cannot be deleted until its running action ends", id)
	default:
		err = p.write(ctx, fmt.Sprint("delete server ", id), nil, func(client *hcloud.Client) (*hcloud.Response, error) {
			_, response, err := client.Server.DeleteWithResult(ctx, server)
			return response, err
		})
		if err != nil && !hasCode(err, hcloud.ErrorCodeNotFound) {
			return err
		}
	}
	p.births.dismiss(id)
	return nil
}
