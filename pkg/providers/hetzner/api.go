package hetzner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/kit"
)

const (
	maxMessageBytes = 300

	codePlacementGroupFull hcloud.ErrorCode = "placement_group_member_limit_reached"
)

// tokenPiece matches what may be part of a token. Shorter runs give nothing away.
var tokenPiece = regexp.MustCompile(`[A-Za-z0-9]{6,}`)

// request is one call of the SDK, which must send at most one HTTP request.
type request func(*hcloud.Client) (*hcloud.Response, error)

// read is write for a request that changes nothing, and whose outcome is therefore never in doubt.
func (p *provider) read(ctx context.Context, purpose string, do request) error {
	err := p.write(ctx, purpose, nil, do)
	if kit.IsKind(err, providers.Unknown) {
		return kit.WithKind(providers.Transient, err)
	}
	return err
}

// write makes a request. Its errors are classified, begin with purpose, and hold neither the token nor the secrets.
func (p *provider) write(ctx context.Context, purpose string, secrets []string, do request) error {
	token, err := p.token()
	if err != nil {
		return err
	}
	response, err := do(hcloud.NewClient(
		hcloud.WithEndpoint(p.endpoint), hcloud.WithToken(token), hcloud.WithApplication("scaler", ""),
		hcloud.WithHTTPClient(kit.Client(ctx, p.transport)), hcloud.WithRetryOpts(hcloud.RetryOpts{MaxRetries: 0}),
	))
	switch {
	case err == nil:
		return nil
	case response == nil || response.Response == nil:
		err = kit.TransportError(err)
	case response.StatusCode < http.StatusBadRequest:
		// The decoder's own message may quote the reply, which may hold a root password.
		err = providers.Errorf(providers.Unknown, "the API's reply (HTTP %d) is cut short or not the JSON expected", response.StatusCode)
	default:
		err = classify(response, err, token, secrets)
	}
	return fmt.Errorf("%s: %w", purpose, err)
}

func (p *provider) token() (string, error) {
	return kit.Secret{Env: p.TokenEnv, File: p.TokenFile}.Read("HCLOUD_TOKEN")
}

// refusal is an error reply, without the SDK's own error, which keeps the request and so the token.
type refusal struct {
	code hcloud.ErrorCode
	text string
}

func (r *refusal) Error() string { return r.text }

func hasCode(err error, code hcloud.ErrorCode) bool {
	refused, ok := errors.AsType[*refusal](err)
	return ok && refused.code == code
}

func classify(response *hcloud.Response, err error, token string, secrets []string) error {
	reply, _ := errors.AsType[hcloud.Error](err)
	kind, message := kindOf(reply.Code, response.StatusCode), reply.Message
	if details, ok := reply.Details.(hcloud.ErrorDetailsInvalidInput); ok {
		for _, field := range details.Fields {
			message += "; " + strings.Join(append([]string{field.Name}, field.Messages...), ": ")
		}
	}
	if reply.Code == hcloud.ErrorCodeServiceError && strings.Contains(message, "placement group") {
		// This code says nothing by itself, and the words are those of a group that is full.
		kind = providers.Quota
	}
	if kind == providers.Throttled {
		// The API's own words can quote part of the token.
		message = "the project's request limit is reached"
	}
	text := fmt.Sprintf("%s (%s)", safe(cmp.Or(message, http.StatusText(response.StatusCode)), token, secrets...),
		strings.TrimPrefix(fmt.Sprintf("%s, HTTP %d", safe(string(reply.Code), token), response.StatusCode), ", "))
	// RateLimit-Reset is no hint: it is when the whole hour's allowance is back, while one call is back each second.
	return &providers.Error{Kind: kind, Err: &refusal{reply.Code, text}, RetryAfter: kit.RetryAfter(response.Header)}
}

// safe makes the API's words fit to show.
func safe(message, token string, secrets ...string) string {
	message = kit.Scrub(kit.WithoutUserData(message), append([]string{token}, secrets...)...)
	message = tokenPiece.ReplaceAllStringFunc(message, func(word string) string {
		if strings.Contains(token, word) {
			return "[redacted]"
		}
		return word
	})
	return strings.ToValidUTF8(message[:min(len(message), maxMessageBytes)], "")
}

// kinds has the codes whose status would mislead: a 403, for one, may be a quota or maintenance.
var kinds = map[hcloud.ErrorCode]providers.Kind{
	hcloud.ErrorCodeRateLimitExceeded:     providers.Throttled,
	hcloud.ErrorCodeLocked:                providers.Busy,
	hcloud.ErrorCodeConflict:              providers.Busy,
	hcloud.ErrorCodeMaintenance:           providers.Transient,
	hcloud.ErrorCodeResourceUnavailable:   providers.OutOfStock,
	hcloud.ErrorCodePlacementError:        providers.OutOfStock,
	hcloud.ErrorCodeResourceLimitExceeded: providers.Quota,
	codePlacementGroupFull:                providers.Quota,
	hcloud.ErrorCodeNoSubnetAvailable:     providers.OutOfStock,
	hcloud.ErrorCodeInvalidServerType:     providers.Permanent,
	hcloud.ErrorCodeForbidden:             providers.Auth,
	"token_readonly":                      providers.Auth,
	hcloud.ErrorCodeServiceError:          providers.Unknown,
	hcloud.ErrorCodeUnknownError:          providers.Unknown,
	// The worker's next list shows the protection, and it then chooses another node or reports the block.
	hcloud.ErrorCodeProtected: providers.Transient,
}

func kindOf(code hcloud.ErrorCode, status int) providers.Kind {
	switch kind, known := kinds[code]; {
	case known:
		return kind
	case status == http.StatusForbidden && code != "":
		return providers.Permanent
	}
	return kit.StatusKind(status)
}

// ofSpec marks the refusals of a create that another spec may escape: all but those of the token and the project's
// number of servers. Its other limits are on a kind of core or of address, and maintenance can be one location's.
func ofSpec(err error) error {
	switch {
	case hasCode(err, hcloud.ErrorCodeResourceLimitExceeded) && strings.Contains(err.Error(), "server limit"):
		return err
	case hasCode(err, hcloud.ErrorCodeMaintenance), kit.IsKind(err, providers.Permanent, providers.Quota):
		return providers.OfSpec(err)
	}
	return err
}
