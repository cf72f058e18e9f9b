package ec2

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/internal/awsauth"
	"github.com/scaler/scaler/pkg/providers/kit"
)

const (
	codeMismatch   = "IdempotentParameterMismatch"
	codeTerminated = "IdempotentInstanceTerminated"
	codeProtected  = "OperationNotPermitted"
	codeNotFound   = "InvalidInstanceID.NotFound"
)

// kinds goes by code, since the status misleads: no stock is a 500, and throttling a 503.
var kinds = map[string]providers.Kind{
	"InsufficientInstanceCapacity":      providers.OutOfStock,
	"InsufficientHostCapacity":          providers.OutOfStock,
	"InsufficientCapacity":              providers.OutOfStock,
	"InsufficientFreeAddressesInSubnet": providers.OutOfStock,
	"UnfulfillableCapacity":             providers.OutOfStock,
	"ReservationCapacityExceeded":       providers.OutOfStock,
	"SpotMaxPriceTooLow":                providers.OutOfStock,
	"Unsupported":                       providers.OutOfStock, // the zone lacks the type
	// The Spot quota frees up as instances end, and says nothing of on-demand.
	"MaxSpotInstanceCountExceeded": providers.OutOfStock,

	"VcpuLimitExceeded":     providers.Quota,
	"InstanceLimitExceeded": providers.Quota,
	"MaxFleetCountExceeded": providers.Quota,
	"VolumeLimitExceeded":   providers.Quota,

	"AuthFailure":           providers.Auth,
	"UnauthorizedOperation": providers.Auth,
	"AuthFailure.ServiceLinkedRoleCreationNotPermitted": providers.Auth,

	"RequestThrottled": providers.Throttled,

	"InvalidPaginationToken": providers.Transient,
}

// call sends one request to EC2. Its error has a kind, and none of the secrets.
func call[In, Out any](ctx context.Context, p *provider, send func(context.Context, *In, ...func(*ec2.Options)) (*Out, error), input *In, secrets ...string) (*Out, error) {
	output, err := awsauth.Call(ctx, p.session, func(key aws.CredentialsProvider) (*Out, error) {
		return send(ctx, input, func(o *ec2.Options) { o.Credentials = key })
	}, secrets...)
	if refused := awsauth.RefusalOf(err); refused.Message != kit.WithoutUserData(refused.Message) {
		refused.Message = kit.WithoutUserData(refused.Message)
		err = &providers.Error{Kind: providers.KindOf(err), Err: refused}
	}
	return output, err
}

// ofSpec marks the refusals that another spec may escape. EC2's quotas are by market and family of type.
func ofSpec(err error) error {
	if kit.IsKind(err, providers.Permanent, providers.Quota) {
		return providers.OfSpec(err)
	}
	return err
}

// launchKind is the kind of a launch that is known to have failed. It is never one that has the step sent again,
// not even for throttling: the step's token is used up.
func launchKind(code string) providers.Kind {
	switch kind := kinds[code]; {
	case kind != "" && kind != providers.Throttled:
		return kind
	case strings.HasPrefix(code, "Invalid"), strings.HasPrefix(code, "Missing"):
		return providers.Permanent
	}
	return providers.Transient
}

// byHope orders the kinds by which speaks for a fleet whose offerings failed differently: one that may yet work does.
var byHope = []providers.Kind{providers.Transient, providers.OutOfStock, providers.Quota, providers.Auth, providers.Permanent}

// shortfall is the error of a fleet that delivered less than it was asked for, from the errors inside its reply.
func shortfall(made, wanted int, failures []types.CreateFleetError, secrets ...string) error {
	if len(failures) == 0 {
		return providers.Errorf(providers.Transient, "EC2 launched %d of %d instances, and gave no reason", made, wanted)
	}
	rank := func(f types.CreateFleetError) int { return slices.Index(byHope, launchKind(aws.ToString(f.ErrorCode))) }
	chosen := slices.MinFunc(failures, func(a, b types.CreateFleetError) int { return cmp.Compare(rank(a), rank(b)) })
	var codes []string
	for _, failure := range slices.Concat([]types.CreateFleetError{chosen}, failures) {
		if code := aws.ToString(failure.ErrorCode); !slices.Contains(codes, code) {
			codes = append(codes, code)
		}
	}
	text := strings.Join(codes, ", ") + ": " + kit.WithoutUserData(aws.ToString(chosen.ErrorMessage))
	return providers.Errorf(launchKind(codes[0]), "EC2 launched %d of %d instances: %s", made, wanted, awsauth.Tidy(text, secrets...))
}

// deathOf says why an instance that was accepted has ended, or is nil if it was ended on purpose.
func deathOf(i instance) error {
	switch side, code, _ := strings.Cut(i.reason(), "."); {
	case code == "", code == "UserInitiatedShutdown", code == "InstanceInitiatedShutdown", i.interrupted():
		return nil
	case side == "Client" && code == "InternalError":
		// This is how a key for the volumes that may not be used shows.
		return ofSpec(providers.Errorf(providers.Permanent, "instance %s died at launch: %s: check the launch template's volumes and their keys", i.id(), i.reason()))
	default:
		return ofSpec(providers.Errorf(launchKind(code), "instance %s died at launch: %s", i.id(), awsauth.Tidy(i.reason())))
	}
}
