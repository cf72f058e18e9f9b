package equinixmetal

import (
	"context"
	"fmt"
	"net/http"

	"github.com/packethost/packngo"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/kit"
)

// request is one call of the API.
type request struct {
	// purpose starts its error messages.
	purpose      string
	method, path string
	body         any
	// secrets are what the body holds that an error must not repeat.
	secrets []string
}

// send makes a request and decodes the reply into reply, unless that is nil. Its errors are classified and safe to show.
//
// It goes through packngo's NewRequest and Do rather than its device service, which hides a list's page count and,
// when PACKNGO_DEBUG is set, logs user data and root passwords.
func (p *provider) send(ctx context.Context, r request, reply any) error {
	token, err := kit.Secret{Env: p.TokenEnv, File: p.TokenFile}.Read("METAL_AUTH_TOKEN", "PACKET_AUTH_TOKEN")
	if err != nil {
		return err
	}
	sender, prepared, err := p.prepare(ctx, token, r)
	if err != nil {
		return providers.Errorf(providers.Permanent, "%s: %s", r.purpose, kit.Scrub(err.Error(), token))
	}
	response, err := sender.Do(prepared, reply)
	switch {
	case err == nil:
		return nil
	case response == nil:
		err = kit.TransportError(err)
	case response.StatusCode/100 == 2:
		// The decoder's own message may quote the reply.
		err = providers.Errorf(providers.Unknown, "the API's reply (HTTP %d) is cut short or not the JSON expected", response.StatusCode)
	default:
		err = classify(response, err, append([]string{token}, r.secrets...))
	}
	if kit.IsKind(err, providers.Unknown) && r.method == http.MethodGet {
		err = kit.WithKind(providers.Transient, err)
	}
	return fmt.Errorf("%s: %w", r.purpose, err)
}

// prepare makes clients for one request, as packngo's takes no context and is not safe for concurrent use.
// The sender starts as a zero Client because only NewClient reads PACKNGO_DEBUG.
func (p *provider) prepare(ctx context.Context, token string, r request) (*packngo.Client, *http.Request, error) {
	httpClient, sender := kit.Client(ctx, p.transport), new(packngo.Client)
	if err := packngo.WithHTTPClient(httpClient)(sender); err != nil {
		return nil, nil, err
	}
	builder, err := packngo.NewClientWithBaseURL("scaler", token, httpClient, p.baseURL)
	if err != nil {
		return nil, nil, err
	}
	prepared, err := builder.NewRequest(r.method, r.path, r.body)
	return sender, prepared, err
}

// withoutNotices drops the headers that packngo would print to the standard logger with every reply.
type withoutNotices struct{ next http.RoundTripper }

func (t withoutNotices) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err == nil {
		for _, header := range []string{"Deprecation", "Sunset", "Link"} {
			response.Header.Del(header)
		}
	}
	return response, err
}
