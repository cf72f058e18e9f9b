package equinixmetal

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/packethost/packngo"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/kit"
)

// The API has no error codes, and the statuses of these refusals are not documented, so their prose decides.
var (
	noReservationText = regexp.MustCompile(`(?i)no available hardware reservations`)
	soldOutText       = regexp.MustCompile(`(?i)(n['’]t|not|no) (any |enough )?available servers|no provisionable|(not enough|insufficient|no) capacity|out of stock|sold out`)
	throttledText     = regexp.MustCompile(`(?i)rate.?limit|too many requests`)
	quotaText         = regexp.MustCompile(`(?i)quota|maximum number of (devices|servers|instances)|(device|server|instance) limit|payment method`)
	// Only these tell whether a refusal is of the whole account.
	accountText = regexp.MustCompile(`(?i)payment method|for this (account|project|organization)`)
	specText    = regexp.MustCompile(`(?i)\b(plan|metro|facility|operating.system|reservation)|\.(x86|arm64)\b`)
)

const (
	maxMessageBytes = 300
	maxResetWait    = 5 * time.Minute
)

// refusal is an error reply.
type refusal struct {
	status int
	text   string
}

func (r *refusal) Error() string { return fmt.Sprintf("%s (HTTP %d)", r.text, r.status) }

// statusOf returns the status of the reply behind err, or 0 if there was none.
func statusOf(err error) int {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused.status
	}
	return 0
}

func says(err error, text *regexp.Regexp) bool {
	refused, ok := errors.AsType[*refusal](err)
	return ok && text.MatchString(refused.text)
}

// classify turns an error reply into an error that holds none of the secrets.
func classify(response *packngo.Response, err error, secrets []string) *providers.Error {
	var prose string
	if reply, ok := errors.AsType[*packngo.ErrorResponse](err); ok {
		prose = strings.Trim(strings.Join(append(reply.Errors, reply.SingleError), "; "), "; ")
	}
	prose = kit.Scrub(kit.WithoutUserData(prose), secrets...)
	failure := &providers.Error{Kind: kindOf(response.StatusCode, prose), RetryAfter: kit.RetryAfter(response.Header)}
	if failure.Kind == providers.Throttled && failure.RetryAfter == 0 {
		failure.RetryAfter = untilReset(response)
	}
	prose = strings.ToValidUTF8(prose[:min(len(prose), maxMessageBytes)], "")
	failure.Err = &refusal{response.StatusCode, cmp.Or(prose, http.StatusText(response.StatusCode))}
	return failure
}

func kindOf(status int, prose string) providers.Kind {
	// After any other server error a device may exist, whatever the reply says.
	deliberate := status/100 == 4 || status == http.StatusServiceUnavailable
	switch {
	case status == http.StatusUnauthorized:
		return providers.Auth
	case status == http.StatusTooManyRequests, deliberate && throttledText.MatchString(prose):
		return providers.Throttled
	case deliberate && (soldOutText.MatchString(prose) || noReservationText.MatchString(prose)):
		return providers.OutOfStock
	case kit.StatusKind(status) == providers.Unknown:
	case status == http.StatusPaymentRequired, quotaText.MatchString(prose):
		return providers.Quota
	case status == http.StatusConflict:
		return providers.Transient
	}
	return kit.StatusKind(status)
}

// ofSpec marks the refusals of a create that another spec may escape.
func ofSpec(err error) error {
	kinds := []providers.Kind{providers.Permanent, providers.Quota}
	switch status := statusOf(err); {
	case status == http.StatusForbidden && says(err, specText):
		kinds = []providers.Kind{providers.Auth, providers.Quota}
	case status == http.StatusPaymentRequired, says(err, accountText) && !says(err, specText):
		kinds = []providers.Kind{providers.Permanent}
	}
	if kit.IsKind(err, kinds...) {
		return providers.OfSpec(err)
	}
	return err
}

// untilReset reads X-RateLimit-Reset, which is on the server's clock.
func untilReset(response *packngo.Response) time.Duration {
	now, err := http.ParseTime(response.Header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return min(max(response.Reset.Sub(now), 0), maxResetWait)
}
