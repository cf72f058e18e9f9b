package awsauth

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/kit"
)

const (
	codeExpired = "ExpiredToken"
	codeDenied  = "AccessDenied"

	maxMessage = 400
)

// commonKinds has the error codes that Amazon's services share, and those of STS.
var commonKinds = map[string]providers.Kind{
	"Throttling":           providers.Throttled,
	"ThrottlingException":  providers.Throttled,
	"RequestLimitExceeded": providers.Throttled,

	"RequestExpired":        providers.Transient,
	"IDPCommunicationError": providers.Transient,

	codeDenied:              providers.Auth,
	codeExpired:             providers.Auth,
	"AccessDeniedException": providers.Auth,
	"ExpiredTokenException": providers.Auth,
	"IncompleteSignature":   providers.Auth,
	"InvalidClientTokenId":  providers.Auth,
	"InvalidIdentityToken":  providers.Auth,
	"SignatureDoesNotMatch": providers.Auth,

	"ValidationError": providers.Permanent,
}

// Refusal is an error that the API itself worded.
type Refusal struct{ Action, Code, Message string }

func (r Refusal) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("%s: %s: %s", r.Action, r.Code, r.Message), ": ")
}

// RefusalOf returns the refusal in err, whose Code is "" if there is none.
func RefusalOf(err error) Refusal {
	found, _ := errors.AsType[Refusal](err)
	return found
}

func expired(err error) bool { return RefusalOf(err).Code == codeExpired }

// classify turns an error of the SDK's into one that has a kind and none of the secrets.
func classify(err error, own map[string]providers.Kind, secrets ...string) error {
	replied, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if _, ours := errors.AsType[*providers.Error](err); ours || !ok || replied.HTTPStatusCode() == 0 {
		return kit.TransportError(err)
	}
	status := replied.HTTPStatusCode()
	refused := Refusal{Action: "the API", Code: fmt.Sprint("HTTP ", status), Message: "the reply cannot be read"}
	if failed, ok := errors.AsType[*smithy.OperationError](err); ok {
		refused.Action = failed.OperationName
	}
	if worded, ok := errors.AsType[smithy.APIError](err); ok {
		refused.Code, refused.Message = Tidy(worded.ErrorCode(), secrets...), Tidy(worded.ErrorMessage(), secrets...)
	}
	kind := cmp.Or(own[refused.Code], commonKinds[refused.Code], kit.StatusKind(status))
	if refused.Code == "SignatureDoesNotMatch" && strings.Contains(strings.ToLower(refused.Message), "signature expired") {
		kind = providers.Transient
	}
	if kind == providers.Auth && refused.Code != codeDenied {
		// These messages can echo the signed request. That of a denial names the missing permission.
		refused.Message = ""
	}
	return &providers.Error{Kind: kind, Err: refused, RetryAfter: kit.RetryAfter(replied.Response.Header)}
}

// Tidy makes the cloud's text fit to show: one short line, with no secret or URL.
func Tidy(text string, secrets ...string) string {
	text = strings.Join(strings.Fields(kit.Scrub(text, secrets...)), " ")
	if len(text) > maxMessage {
		return strings.ToValidUTF8(text[:maxMessage], "") + "…"
	}
	return text
}
