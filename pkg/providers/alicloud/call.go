package alicloud

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/aliyun/alibaba-cloud-sdk-go/sdk"
	sdkerrors "github.com/aliyun/alibaba-cloud-sdk-go/sdk/errors"
	"github.com/aliyun/alibaba-cloud-sdk-go/sdk/requests"
	"github.com/aliyun/alibaba-cloud-sdk-go/sdk/responses"
	"github.com/aliyun/alibaba-cloud-sdk-go/services/ess"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/kit"
)

// The API's limits.
const (
	pageSize = 50
	maxIDs   = 20
)

// fillEndpoints builds the SDK's table of regions, which it would otherwise do lazily and without a lock.
var fillEndpoints = sync.OnceFunc(func() { ess.GetEndpointMap() })

// call sends one request once, and returns a classified error that is safe to show.
func (p *provider) call(ctx context.Context, request requests.AcsRequest, response responses.AcsResponse) error {
	client, err := p.client(ctx)
	if err != nil {
		return err
	}
	action := request.GetActionName()
	err = exchange(client, request, response)
	if refused, ok := errors.AsType[*sdkerrors.ServerError](err); ok {
		kind := kindOfReply(refused.ErrorCode(), refused.HttpStatus())
		if refused.ErrorCode() == "InvalidSecurityToken.Expired" && p.identity.expire() {
			kind = providers.Transient
		}
		failure := providers.Errorf(kind, "%s: %w", action, refusalOf(refused))
		failure.RetryAfter = kit.RetryAfter(refused.RespHeaders)
		return failure
	}
	_, garbled := errors.AsType[*sdkerrors.ClientError](err)
	if garbled || errors.Is(err, errSDKPanic) || err == nil && !complete(action, response.GetHttpContentString()) {
		return providers.Errorf(providers.Unknown, "%s: the reply cannot be read", action)
	}
	return kit.TransportError(err)
}

// client makes a client for one request: the SDK takes no context, and writes to its client during a call.
func (p *provider) client(ctx context.Context) (*ess.Client, error) {
	if !regionShape.MatchString(p.region) {
		return nil, providers.Errorf(providers.Permanent, "no region: set the account's region, or REGION_ID, to an id such as cn-hangzhou")
	}
	key, err := p.identity.key(ctx)
	if err != nil {
		return nil, err
	}
	fillEndpoints()
	config := sdk.NewConfig().WithAutoRetry(false).WithMaxRetryTime(0).WithScheme(p.scheme)
	config.Transport = kit.Client(ctx, p.transport).Transport
	// The SDK's timeout would include the wait for budget. The transport has its own, which does not.
	config.Timeout = time.Hour
	client, err := ess.NewClientWithOptions(p.region, config, key)
	if err != nil {
		return nil, providers.Errorf(providers.Permanent, "set up the SDK: %w", err)
	}
	client.Domain = p.domain
	// Its spans are named after the signed URL.
	client.SetCloseTrace(true)
	return client, nil
}

var errSDKPanic = errors.New("the SDK panicked")

// exchange survives the SDK's panic at an error body whose fields have other types than it expects.
func exchange(client *ess.Client, request requests.AcsRequest, response responses.AcsResponse) (err error) {
	defer func() {
		if recover() != nil {
			err = errSDKPanic
		}
	}()
	return client.DoAction(request, response)
}

// complete tells a real reply from one, such as an empty body, that the SDK would read as an empty list.
func complete(action, body string) bool {
	return strings.Contains(body, `"RequestId"`) && (!strings.HasPrefix(action, "DescribeScaling") || strings.Contains(body, `"TotalCount"`))
}

// clientToken is a digest of a step's key, its group and what it asks for, so it is unique however widely ESS scopes it.
func clientToken(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\n")))
	return hex.EncodeToString(sum[:])
}
