package kit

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

const (
	// maxRetryAfter keeps one mistaken header from stopping an account for long.
	maxRetryAfter = 5 * time.Minute
	// minSecretLine keeps short lines of user data, such as "fi", from being blanked out of error messages.
	minSecretLine = 8
)

// IsKind tells whether err is of one of the kinds.
func IsKind(err error, kinds ...providers.Kind) bool {
	return slices.Contains(kinds, providers.KindOf(err))
}

// WithKind returns err as another kind, with the same hint on how long to wait.
func WithKind(kind providers.Kind, err error) error {
	return &providers.Error{Kind: kind, Err: err, RetryAfter: providers.RetryAfter(err)}
}

// StatusKind is the kind of an HTTP status that is no success, where the reply says nothing more exact.
func StatusKind(status int) providers.Kind {
	switch {
	case status == http.StatusTooManyRequests:
		return providers.Throttled
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return providers.Auth
	case status/100 != 4, status == http.StatusRequestTimeout:
		return providers.Unknown
	}
	return providers.Permanent
}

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
// Of a secret with several lines, such as user data, it also takes out each of the longer lines.
func Scrub(text string, secrets ...string) string {
	var lines, forms []string
	for line := range strings.Lines(strings.Join(secrets, "\n")) {
		if line = strings.TrimSpace(line); len(line) >= minSecretLine {
			lines = append(lines, line)
		}
	}
	for _, secret := range append(lines, secrets...) {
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
