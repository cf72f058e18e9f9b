package alicloud

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	sdkerrors "github.com/aliyun/alibaba-cloud-sdk-go/sdk/errors"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/kit"
)

// The codes that call for more than their kind.
const (
	codeNoChange   = "IncorrectCapacity.NoChange"
	codeMinSize    = "IncorrectCapacity.MinSize"
	codeNoInstance = "InvalidInstanceId.NotFound"
	codeMismatch   = "IdempotentParameterMismatch"
	codeInProgress = "ScalingActivityInProgress"
)

// kinds classifies codes by how they begin. The status says little: throttling is a 400.
var kinds = []struct {
	kind     providers.Kind
	prefixes []string
}{
	{providers.Throttled, []string{"Throttling"}},
	{providers.Unknown, []string{"InternalError", "ServiceUnavailable", "SignatureNonceUsed", "UnknownError"}},
	{providers.Busy, []string{codeInProgress, codeNoChange, codeNoInstance, "IncorrectLoadBalancerStatus", "IncorrectDBInstanceStatus"}},
	{providers.OutOfStock, []string{"ResourceNotAvailable.ECS", "Zone.NotOnSale", "InvalidVSwitchId.IpNotEnough", "QuotaExceeded.PrivateIpAddress"}},
	{providers.Quota, []string{"QuotaExceed", "InsufficientBalance", "InvalidAccountStatus.NotEnoughBalance", "Account.Arrearage"}},
	{providers.Auth, []string{"InvalidAccessKeyId", "SignatureDoesNotMatch", "IncompleteSignature", "Forbidden", "InvalidSecurityToken", "InvalidTimeStamp"}},
}

// kindOfCode returns "" for a code that it does not know.
func kindOfCode(code string) providers.Kind {
	// Types, disks and zones each have their code: OperationDenied.NoStock, RecommendEmpty.DiskTypeNoStock and so on.
	if strings.HasSuffix(code, "NoStock") || strings.HasSuffix(code, "SoldOut") {
		return providers.OutOfStock
	}
	for _, class := range kinds {
		for _, prefix := range class.prefixes {
			if strings.HasPrefix(code, prefix) {
				return class.kind
			}
		}
	}
	return ""
}

func kindOfReply(code string, status int) providers.Kind {
	kind, byStatus := kindOfCode(code), kit.StatusKind(status)
	if kind != providers.Throttled && (byStatus == providers.Throttled || byStatus == providers.Unknown) {
		return byStatus
	}
	return cmp.Or(kind, byStatus)
}

// refusal is an error reply without its message, which may echo the signed request.
type refusal struct {
	code, requestID string
	status          int
}

func refusalOf(reply *sdkerrors.ServerError) *refusal {
	return &refusal{code: plain(reply.ErrorCode()), requestID: plain(reply.RequestId()), status: reply.HttpStatus()}
}

// plain drops text that is not shaped like a code or an id.
func plain(text string) string {
	if identifier.MatchString(text) {
		return text
	}
	return ""
}

var advice = map[string]string{
	codeMinSize:                   "the scaling group's own minimum forbids it",
	codeInProgress:                "the scaling group is busy with another activity",
	"IncorrectScalingGroupStatus": "the scaling group is not enabled",
	"InvalidTimeStamp.Expired":    "check this machine's clock",
	"InvalidAccessKeyId.NotFound": "the access key is unknown",
	"SignatureDoesNotMatch":       "the access key's secret is wrong",
}

func (r *refusal) Error() string {
	if r.code == "" {
		return fmt.Sprintf("HTTP %d", r.status)
	}
	text := fmt.Sprintf("%s (HTTP %d, request %s)", r.code, r.status, r.requestID)
	if meaning := advice[r.code]; meaning != "" {
		text += ": " + meaning
	}
	return text
}

// codeOf returns the code with which the API refused, or "".
func codeOf(err error) string {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused.code
	}
	return ""
}
