package hetzner

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/scaler/scaler/pkg/providers"
)

// maxPlaced is how many servers a placement group holds.
const maxPlaced = 10

// vetted is a spec whose type is offered in its location, and whose names have been found.
type vetted struct {
	hcloud.ServerCreateOpts
	architecture hcloud.Architecture
	offer        hcloud.DeprecatableResource
}

// vet fails if the spec names something that does not exist. It takes ids and an image's name on trust.
func (p *provider) vet(ctx context.Context, values providers.Values) (v vetted, err error) {
	s, err := readSpec(values)
	if err != nil {
		return v, err
	}
	serverType, err := p.serverType(ctx, s.ServerType)
	if err != nil {
		return v, err
	}
	v.architecture = serverType.Architecture
	there := func(offer hcloud.ServerTypeLocation) bool { return orZero(offer.Location).Name == s.Location }
	if i := slices.IndexFunc(serverType.Locations, there); i >= 0 {
		v.offer = serverType.Locations[i].DeprecatableResource
	} else if len(serverType.Locations) > 0 {
		return v, providers.Errorf(providers.Permanent, "server type %s is not offered in location %q", s.ServerType, s.Location)
	}
	v.ServerCreateOpts, err = p.resolve(ctx, s)
	return v, err
}

// Check implements [providers.Checker].
func (p *provider) Check(ctx context.Context, group providers.Group) ([]string, error) {
	v, err := p.vet(ctx, group.Spec)
	if err != nil {
		return nil, err
	}
	c := &check{provider: p}
	c.sold("server type "+v.ServerType.Name, "sold in "+v.Location.Name, v.offer)
	c.image(ctx, v)
	for _, key := range v.SSHKeys {
		fetch(ctx, c, "SSH key", key.ID, func(client *hcloud.Client) byID[hcloud.SSHKey] { return client.SSHKey.GetByID })
	}
	for _, network := range v.Networks {
		fetch(ctx, c, "network", network.ID, func(client *hcloud.Client) byID[hcloud.Network] { return client.Network.GetByID })
	}
	for _, applied := range v.Firewalls {
		fetch(ctx, c, "firewall", applied.Firewall.ID, func(client *hcloud.Client) byID[hcloud.Firewall] { return client.Firewall.GetByID })
	}
	if v.PlacementGroup != nil {
		placement := fetch(ctx, c, "placement group", v.PlacementGroup.ID,
			func(client *hcloud.Client) byID[hcloud.PlacementGroup] { return client.PlacementGroup.GetByID })
		if len(placement.Servers) >= maxPlaced {
			c.warnings = append(c.warnings, fmt.Sprintf("placement group %d is full", placement.ID))
		}
	}
	return c.warnings, c.err
}

// check gathers what is wrong with a spec. The first failure skips the reads that follow.
type check struct {
	*provider
	warnings []string
	err      error
}

func (c *check) fail(format string, args ...any) {
	if c.err == nil {
		c.err = providers.Errorf(providers.Permanent, format, args...)
	}
}

func (c *check) sold(what, how string, offer hcloud.DeprecatableResource) {
	switch end := offer.UnavailableAfter(); {
	case !offer.IsDeprecated():
	case time.Now().After(end):
		c.fail("%s is no longer %s", what, how)
	default:
		c.warnings = append(c.warnings, fmt.Sprintf("%s is %s only until %s", what, how, end.Format(time.DateOnly)))
	}
}

func (c *check) image(ctx context.Context, v vetted) {
	var image *hcloud.Image
	if v.Image.Name == "" {
		image = new(fetch(ctx, c, "image", v.Image.ID, func(client *hcloud.Client) byID[hcloud.Image] { return client.Image.GetByID }))
	} else if c.err == nil {
		c.err = c.read(ctx, "look up image "+v.Image.Name, func(client *hcloud.Client) (response *hcloud.Response, err error) {
			image, response, err = client.Image.GetByNameAndArchitecture(ctx, v.Image.Name, v.architecture)
			return response, err
		})
	}
	switch {
	case image == nil:
		c.fail("there is no %s image %q", v.architecture, v.Image.Name)
	case image.Architecture != v.architecture:
		c.fail("image %d is for %s, and server type %s is %s", image.ID, image.Architecture, v.ServerType.Name, v.architecture)
	default:
		c.sold("the image", "offered", image.DeprecatableResource)
	}
}

type byID[T any] func(context.Context, int64) (*T, *hcloud.Response, error)

// fetch reads what has an id, which must exist.
func fetch[T any](ctx context.Context, c *check, kind string, id int64, getter func(*hcloud.Client) byID[T]) T {
	var found *T
	if c.err == nil {
		c.err = c.read(ctx, fmt.Sprint("look up ", kind, " ", id), func(client *hcloud.Client) (response *hcloud.Response, err error) {
			found, response, err = getter(client)(ctx, id)
			return response, err
		})
	}
	if found == nil {
		c.fail("the project has no %s %d", kind, id)
	}
	return orZero(found)
}
