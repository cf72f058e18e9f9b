package aws

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/scaler/scaler/pkg/providers/internal/awsauth"
)

// operation is a method of the SDK's client.
type operation[In, Out any] func(context.Context, *In, ...func(*autoscaling.Options)) (*Out, error)

// call sends one request once, and returns a classified error that is safe to show.
func call[In, Out any](ctx context.Context, p *provider, send operation[In, Out], input *In) (*Out, error) {
	return awsauth.Call(ctx, p.session, func(key aws.CredentialsProvider) (*Out, error) {
		return send(ctx, input, func(o *autoscaling.Options) { o.Credentials = key })
	})
}
