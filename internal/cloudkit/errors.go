package cloudkit

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/scaler/scaler/pkg/providers"
)

// maxRetryAfter keeps one mistaken header from stopping an account for long.
const maxRetryAfter = 5 * time.Minute

// TransportError classifies the error of a request that got no complete reply, and takes every URL out of it.
// One that has a kind keeps it. A failure to connect is Transient, and anything else Unknown.
//
// The kind speaks of this request alone. A Grow that is a resend, or that has sent other requests whose outcome
// it does not know, must not return Transient for it.
func TransportError(err error) error {
	if err == nil {
		return nil
	}
	if classified, ok := errors.AsType[*providers.Error](err); ok {
		return &providers.Error{Kind: providers.KindOf(classified), Err: scrubbed(classified), RetryAfter: classified.RetryAfter}
	}
	_, unresolved := errors.AsType[*net.DNSError](err)
	if op, ok := errors.AsType[*net.OpError](err); unresolved || ok && (op.Op == "dial" || op.Op == "proxyconnect") {
		return unreachable(err)
	}
	return providers.Errorf(providers.Unknown, "no answer from the API: %w", scrubbed(err))
}

func unreachable(err error) error {
	return providers.Errorf(providers.Transient, "cannot reach the API: %w", scrubbed(err))
}

// scrubbedError keeps nothing of its original but safe text, and whether a context ended.
type scrubbedError struct {
	text  string
	ended error
}

func (e *scrubbedError) Error() string { return e.text }
func (e *scrubbedError) Unwrap() error { return e.ended }

func scrubbed(err error) error {
	if located, ok := errors.AsType[*url.Error](err); ok && located.Err != nil {
		err = located.Err
	}
	safe := &scrubbedError{text: Scrub(err.Error())}
	for _, ended := range []error{context.Canceled, context.DeadlineExceeded} {
		if errors.Is(err, ended) {
			safe.ended = ended
		}
	}
	return safe
}

// A URL, or the query of one that is quoted without its scheme.
var urlPattern = regexp.MustCompile(`(?i)[a-z][a-z0-9+.-]*://[^\s"<>]+|\?[^\s"<>=]+=[^\s"<>]*`)

// Scrub takes every URL out of text, and the secrets, whether as they are, quoted, or URL-encoded once or twice.
func Scrub(text string, secrets ...string) string {
	var forms []string
	for _, secret := range secrets {
		if secret == "" {
			continue
		}
		quoted, escaped := strconv.Quote(secret), url.QueryEscape(secret)
		forms = append(forms, secret, quoted[1:len(quoted)-1], escaped, url.QueryEscape(escaped), url.PathEscape(secret))
	}
	// Longest first, or a secret that begins another would leave the other's tail.
	slices.SortFunc(forms, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, form := range forms {
		pairs = append(pairs, form, "[redacted]")
	}
	return urlPattern.ReplaceAllString(strings.NewReplacer(pairs...).Replace(text), "[url]")
}

// RetryAfter reads the Retry-After header, in seconds or as a date. It returns zero if there is none to be read,
// and never more than five minutes.
func RetryAfter(header http.Header) time.Duration {
	value := strings.TrimSpace(header.Get("Retry-After"))
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, maxRetryAfter.Seconds()) * float64(time.Second))
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	// The date is on the server's clock.
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return min(max(until.Sub(now), 0), maxRetryAfter)
}
