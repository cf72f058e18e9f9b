package hetzner

import (
	"context"
	"fmt"
	"regexp"
	"strconv"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/scaler/scaler/pkg/providers"
)

// imageName tells a name from a label selector.
var imageName = regexp.MustCompile(`^[A-Za-z0-9._-]+$`)

// resolve turns a spec into a create request that lacks only its name, labels and user data.
func (p *provider) resolve(ctx context.Context, s spec) (opts hcloud.ServerCreateOpts, err error) {
	opts = hcloud.ServerCreateOpts{
		ServerType: &hcloud.ServerType{Name: s.ServerType}, Location: &hcloud.Location{Name: s.Location}, StartAfterCreate: new(true),
		PublicNet: &hcloud.ServerCreatePublicNet{EnableIPv4: s.PublicIPv4, EnableIPv6: s.PublicIPv6},
	}
	if opts.Image, err = p.image(ctx, s); err != nil {
		return opts, err
	}
	// The first failure skips the lookups that follow.
	idOf := func(kind, name string, find finder) (id int64) {
		if err == nil {
			id, err = p.idOf(ctx, kind, name, find)
		}
		return id
	}
	for _, name := range s.SSHKeys {
		opts.SSHKeys = append(opts.SSHKeys, &hcloud.SSHKey{ID: idOf("SSH key", name, findSSHKey)})
	}
	for _, name := range s.Networks {
		opts.Networks = append(opts.Networks, &hcloud.Network{ID: idOf("network", name, findNetwork)})
	}
	for _, name := range s.Firewalls {
		opts.Firewalls = append(opts.Firewalls, &hcloud.ServerCreateFirewall{Firewall: hcloud.Firewall{ID: idOf("firewall", name, findFirewall)}})
	}
	if s.PlacementGroup != "" {
		opts.PlacementGroup = &hcloud.PlacementGroup{ID: idOf("placement group", s.PlacementGroup, findPlacementGroup)}
	}
	return opts, err
}

// finder returns the id of what has a name, or 0.
type finder func(ctx context.Context, client *hcloud.Client, name string) (int64, *hcloud.Response, error)

func findSSHKey(ctx context.Context, client *hcloud.Client, name string) (int64, *hcloud.Response, error) {
	found, response, err := client.SSHKey.GetByName(ctx, name)
	return orZero(found).ID, response, err
}

func findNetwork(ctx context.Context, client *hcloud.Client, name string) (int64, *hcloud.Response, error) {
	found, response, err := client.Network.GetByName(ctx, name)
	return orZero(found).ID, response, err
}

func findFirewall(ctx context.Context, client *hcloud.Client, name string) (int64, *hcloud.Response, error) {
	found, response, err := client.Firewall.GetByName(ctx, name)
	return orZero(found).ID, response, err
}

func findPlacementGroup(ctx context.Context, client *hcloud.Client, name string) (int64, *hcloud.Response, error) {
	found, response, err := client.PlacementGroup.GetByName(ctx, name)
	return orZero(found).ID, response, err
}

func orZero[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

// parseID accepts only an id's own spelling, so that no two texts name one server.
func parseID(text string) (int64, bool) {
	id, err := strconv.ParseInt(text, 10, 64)
	return id, err == nil && id > 0 && strconv.FormatInt(id, 10) == text
}

func (p *provider) idOf(ctx context.Context, kind, name string, find finder) (int64, error) {
	if id, isID := parseID(name); isID {
		return id, nil
	}
	what := fmt.Sprintf("%s %q", kind, name)
	return p.ids.get(ctx, what, func(ctx context.Context) (id int64, err error) {
		err = p.read(ctx, "look up "+what, func(client *hcloud.Client) (response *hcloud.Response, err error) {
			id, response, err = find(ctx, client, name)
			return response, err
		})
		if err == nil && id == 0 {
			err = providers.Errorf(providers.Permanent, "the project has no %s", what)
		}
		return id, err
	})
}

func (p *provider) image(ctx context.Context, s spec) (*hcloud.Image, error) {
	if id, isID := parseID(s.Image); isID {
		return &hcloud.Image{ID: id}, nil
	}
	if imageName.MatchString(s.Image) {
		// The API picks the image of this name that fits the server type.
		return &hcloud.Image{Name: s.Image}, nil
	}
	serverType, err := p.serverType(ctx, s.ServerType)
	if err != nil {
		return nil, err
	}
	newest := func(ctx context.Context, client *hcloud.Client, selector string) (int64, *hcloud.Response, error) {
		images, response, err := client.Image.List(ctx, hcloud.ImageListOpts{
			ListOpts: hcloud.ListOpts{LabelSelector: selector, PerPage: 1}, Sort: []string{"created:desc"},
			Type: []hcloud.ImageType{hcloud.ImageTypeSnapshot}, Status: []hcloud.ImageStatus{hcloud.ImageStatusAvailable},
			Architecture: []hcloud.Architecture{serverType.Architecture},
		})
		if len(images) == 0 {
			return 0, response, err
		}
		return images[0].ID, response, err
	}
	id, err := p.idOf(ctx, string(serverType.Architecture)+" snapshot labelled", s.Image, newest)
	return &hcloud.Image{ID: id}, err
}

func (p *provider) serverType(ctx context.Context, name string) (*hcloud.ServerType, error) {
	return p.types.get(ctx, name, func(ctx context.Context) (found *hcloud.ServerType, err error) {
		err = p.read(ctx, "look up server type "+name, func(client *hcloud.Client) (response *hcloud.Response, err error) {
			found, response, err = client.ServerType.GetByName(ctx, name)
			return response, err
		})
		if err == nil && found == nil {
			err = providers.Errorf(providers.Permanent, "there is no server type %q", name)
		}
		return found, err
	})
}
