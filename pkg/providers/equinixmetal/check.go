package equinixmetal

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/kit"
)

// catalog is the reply to a request for metros, plans or operating systems. None comes in pages.
type catalog struct {
	Metros           []catalogEntry `json:"metros"`
	Plans            []catalogEntry `json:"plans"`
	OperatingSystems []catalogEntry `json:"operating_systems"`
}

type catalogEntry struct {
	ID   string `json:"id"`
	Code string `json:"code"`
	Slug string `json:"slug"`
}

func (e catalogEntry) is(name string) bool {
	return strings.EqualFold(e.ID, name) || strings.EqualFold(e.Code, name) || strings.EqualFold(e.Slug, name)
}

// Check implements [providers.Checker]. An endpoint that imitates the API need not have its catalogs.
func (p *provider) Check(ctx context.Context, group providers.Group) (warnings []string, err error) {
	o, err := p.newOrder(group, providers.GrowStep{})
	if err != nil {
		return nil, err
	}
	for _, wanted := range []struct{ kind, name, path string }{
		{"metro", o.Metro, "locations/metros"},
		{"plan", o.Plan, "projects/" + p.ProjectID + "/plans"},
		{"operating system", o.OS, "operating-systems"},
	} {
		var reply catalog
		err := p.send(ctx, request{purpose: "look up the " + wanted.kind, method: http.MethodGet, path: wanted.path}, &reply)
		entries := slices.Concat(reply.Metros, reply.Plans, reply.OperatingSystems)
		switch {
		case err != nil && !kit.IsKind(err, providers.Permanent, providers.Auth):
			return warnings, err
		case len(entries) == 0:
			warnings = append(warnings, fmt.Sprintf("%s %q is not checked, as the endpoint shows no list of them", wanted.kind, wanted.name))
		case !slices.ContainsFunc(entries, func(e catalogEntry) bool { return e.is(wanted.name) }):
			return warnings, providers.Errorf(providers.Permanent, "there is no %s %q", wanted.kind, wanted.name)
		}
	}
	return warnings, nil
}
