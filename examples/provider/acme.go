// Package acme is the provider of an imaginary cloud, whose API has three calls:
//
//	GET    /groups/{group}/machines         lists them
//	PUT    /groups/{group}/machines/{name}  makes that machine unless it exists, and returns it; 409 if sold out
//	DELETE /groups/{group}/machines/{name}  deletes it, if the group has it
package acme

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/kit"
)

// Driver goes into worker.Options.Drivers.
func Driver() providers.Driver {
	return providers.Driver{
		Name:          "acme",
		Open:          open,
		Can:           &providers.Capabilities{NamesMachines: true, TakesKey: true},
		Cloud:         true,
		AccountFields: kit.SecretFields("token", "the API token (default: ACME_TOKEN)"),
		SpecFields: []providers.Field{
			{Name: "size", Type: providers.String, Required: true, Machine: true, InstanceType: true, Help: "The size of machine."},
		},
	}
}

type provider struct {
	endpoint  string
	token     kit.Secret
	transport http.RoundTripper
}

func open(account providers.Account) (providers.Provider, error) {
	var settings struct{ TokenEnv, TokenFile string }
	if err := account.Values.Decode(&settings); err != nil {
		return nil, err
	}
	if account.Endpoint == "" {
		return nil, providers.Errorf(providers.Permanent, "an acme account needs an endpoint")
	}
	return &provider{account.Endpoint, kit.Secret{Env: settings.TokenEnv, File: settings.TokenFile}, kit.Transport(account)}, nil
}

type machine struct {
	Name    string `json:"name"`
	Size    string `json:"size"`
	Tag     string `json:"tag"`
	Running bool   `json:"running"`
}

func (m machine) node() providers.Node {
	node := providers.Node{ID: m.Name, Name: m.Name, InstanceType: m.Size, Step: m.Tag, State: providers.Pending}
	if m.Running {
		node.State = providers.Ready
	}
	return node
}

func (p *provider) Observe(ctx context.Context, group providers.Group, _ []providers.Followed) (seen providers.Observation, err error) {
	var machines []machine
	if err := p.call(ctx, http.MethodGet, group, "", nil, &machines); err != nil {
		return seen, err
	}
	for _, m := range machines {
		seen.Nodes = append(seen.Nodes, m.node())
	}
	return seen, nil
}

// Grow names each machine after the step, so a repeat finds it and makes no other.
func (p *provider) Grow(ctx context.Context, group providers.Group, step providers.GrowStep) (providers.GrowReceipt, error) {
	order := machine{Tag: step.Key}
	if err := group.Spec.Decode(&order); err != nil {
		return providers.GrowReceipt{}, err
	}
	nodes := make([]providers.Node, step.Count)
	err := kit.CreateEach(step.Count, func(i int) error {
		var made machine
		err := p.call(ctx, http.MethodPut, group, fmt.Sprint("/", step.Key, "-", i), &order, &made)
		nodes[i] = made.node()
		return err
	})
	if step.Resend && kit.IsKind(err, providers.Transient) {
		// That this send failed says nothing of the earlier ones.
		err = kit.WithKind(providers.Unknown, err)
	}
	return providers.GrowReceipt{Nodes: slices.DeleteFunc(nodes, func(n providers.Node) bool { return n.ID == "" })}, err
}

func (p *provider) Remove(ctx context.Context, group providers.Group, step providers.RemoveStep) (providers.RemoveReceipt, error) {
	return kit.RemoveEach(step.IDs, func(id string) error {
		return p.call(ctx, http.MethodDelete, group, "/"+url.PathEscape(id), nil, nil)
	})
}

// call makes one request. Its errors have a kind, and quote nothing of the reply.
func (p *provider) call(ctx context.Context, method string, group providers.Group, path string, order *machine, reply any) error {
	token, err := p.token.Read("ACME_TOKEN")
	if err != nil {
		return err
	}
	var body []byte
	if order != nil {
		body, _ = json.Marshal(order) // Text and booleans always encode.
	}
	request, err := http.NewRequestWithContext(ctx, method, p.endpoint+"/groups/"+group.Name+"/machines"+path, bytes.NewReader(body))
	if err != nil {
		return providers.Errorf(providers.Permanent, "the endpoint is not a URL")
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := p.transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status == http.StatusConflict:
		return providers.Errorf(providers.OutOfStock, "that size is sold out")
	case status/100 != 2:
		return &providers.Error{Kind: kit.StatusKind(status), Err: fmt.Errorf("%s: HTTP %d", method, status), RetryAfter: kit.RetryAfter(response.Header)}
	case reply != nil && json.NewDecoder(response.Body).Decode(reply) != nil:
		return providers.Errorf(providers.Unknown, "%s: the reply cannot be read", method)
	}
	return nil
}
