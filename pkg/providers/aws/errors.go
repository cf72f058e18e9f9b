package aws

import (
	"errors"
	"fmt"
	"strings"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/kit"
)

const (
	codeExpired    = "ExpiredToken"
	codeDenied     = "AccessDenied"
	codeValidation = "ValidationError"

	maxMessage = 400
)

// kinds has the error codes of Auto Scaling and STS.
var kinds = map[string]providers.Kind{
	"Throttling":           providers.Throttled,
	"ThrottlingException":  providers.Throttled,
	"RequestLimitExceeded": providers.Throttled,

	"ScalingActivityInProgress": providers.Busy,
	"ResourceContention":        providers.Busy,
	"ResourceInUse":             providers.Busy,
	"InstanceRefreshInProgress": providers.Busy,

	"InvalidNextToken":      providers.Transient,
	"RequestExpired":        providers.Transient,
	"IDPCommunicationError": providers.Transient,

	"LimitExceeded": providers.Quota,

	codeDenied:              providers.Auth,
	codeExpired:             providers.Auth,
	"AccessDeniedException": providers.Auth,
	"ExpiredTokenException": providers.Auth,
	"IncompleteSignature":   providers.Auth,
	"InvalidClientTokenId":  providers.Auth,
	"InvalidIdentityToken":  providers.Auth,
	"SignatureDoesNotMatch": providers.Auth,

	codeValidation:             providers.Permanent,
	"ServiceLinkedRoleFailure": providers.Permanent,
}

// refusal is an error that the API itself worded.
type refusal struct{ action, code, message string }

func (r refusal) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("%s: %s: %s", r.action, r.code, r.message), ": ")
}

// invalid tells whether this is a ValidationError with one of the phrases, by which alone its causes differ.
func (r refusal) invalid(phrases ...string) bool {
	return r.code == codeValidation && mentions(r.message, phrases...)
}

func refusalOf(err error) refusal {
	found, _ := errors.AsType[refusal](err)
	return found
}

func mentions(text string, phrases ...string) bool {
	text = strings.ToLower(text)
	for _, phrase := range phrases {
		if strings.Contains(text, phrase) {
			return true
		}
	}
	return false
}

// classify turns an error of the SDK's into one that has a kind and none of the secrets.
func classify(err error, secrets ...string) error {
	replied, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if _, ours := errors.AsType[*providers.Error](err); ours || !ok || replied.HTTPStatusCode() == 0 {
		return kit.TransportError(err)
	}
	status := replied.HTTPStatusCode()
	refused := refusal{action: "the API", code: fmt.Sprint("HTTP ", status), message: "the reply cannot be read"}
	if failed, ok := errors.AsType[*smithy.OperationError](err); ok {
		refused.action = failed.OperationName
	}
	if worded, ok := errors.AsType[smithy.APIError](err); ok {
		refused.code, refused.message = tidy(worded.ErrorCode(), secrets...), tidy(worded.ErrorMessage(), secrets...)
	}
	kind, known := kinds[refused.code]
	switch {
	case refused.code == "SignatureDoesNotMatch" && mentions(refused.message, "signature expired"):
		kind = providers.Transient
	case !known:
		kind = kit.StatusKind(status)
	}
	if kind == providers.Auth && refused.code != codeDenied {
		// These messages can echo the signed request. That of a denial names the missing permission.
		refused.message = ""
	}
	return &providers.Error{Kind: kind, Err: refused, RetryAfter: kit.RetryAfter(replied.Response.Header)}
}

// tidy makes the cloud's text fit to show: one short line, with no secret or URL.
func tidy(text string, secrets ...string) string {
	text = strings.Join(strings.Fields(kit.Scrub(text, secrets...)), " ")
	if len(text) > maxMessage {
		return strings.ToValidUTF8(text[:maxMessage], "") + "…"
	}
	return text
}

// launchFailures are tried in order. An activity has no error code, only EC2's prose.
var launchFailures = []struct {
	kind    providers.Kind
	phrases []string
}{
	{providers.Transient, []string{"request limit exceeded", "requestlimitexceeded", "rate exceeded"}},
	{providers.Quota, []string{
		"vcpu limit", "limitexceeded", "limit exceeded", "your quota allows", "instance limit", "maxspotinstancecountexceeded",
		"max spot instance count exceeded", "pending verification", "account is currently blocked",
	}},
	{providers.OutOfStock, []string{
		"do not have sufficient", "insufficientinstancecapacity", "insufficient capacity", "no spot capacity", "unfulfillablecapacity",
		"unable to fulfill capacity", "spotmaxpricetoolow", "lower than the minimum required spot", "reservationcapacityexceeded",
		"not enough free addresses", "insufficientfreeaddresses",
	}},
	// Another of the group's zones may have the type.
	{providers.Transient, []string{"in your requested availability zone"}},
	{providers.Auth, []string{"not authorized", "unauthorizedoperation", "access denied"}},
	{providers.Permanent, []string{"does not exist", "not found", "notfound", "invalid", "not valid", "not supported"}},
}

func launchFailure(message string) error {
	kind := providers.Transient
	for _, class := range launchFailures {
		if mentions(message, class.phrases...) {
			kind = class.kind
			break
		}
	}
	return providers.Errorf(kind, "a launch failed: %s", tidy(message))
}
