package aws

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/kit"
)

const maxReplyBytes = 256 << 20

// operation is a method of the SDK's client.
type operation[In, Out any] func(context.Context, *In, ...func(*autoscaling.Options)) (*Out, error)

// call sends one request once, and returns a classified error that is safe to show.
func call[In, Out any](ctx context.Context, p *provider, send operation[In, Out], input *In) (*Out, error) {
	if !regionShape.MatchString(p.region) {
		return nil, providers.Errorf(providers.Permanent, "no region: set the account's region, or AWS_REGION, to one such as eu-west-1")
	}
	key, err := p.identity.key(ctx)
	if err != nil {
		return nil, err
	}
	output, err := send(ctx, input, func(o *autoscaling.Options) { o.Credentials = credentials.StaticCredentialsProvider{Value: key} })
	if err == nil {
		return output, nil
	}
	err = classify(err, key.AccessKeyID, key.SecretAccessKey, key.SessionToken)
	if refusalOf(err).code == codeExpired && p.identity.expire() {
		err = kit.WithKind(providers.Transient, err)
	}
	return nil, err
}

// forgetfulSigner derives its signing key for each request. The SDK's keeps it all day under the key's id, so a new id
// that was read with the old secret, in the middle of a rotation, would never work.
type forgetfulSigner struct{}

func (forgetfulSigner) SignHTTP(ctx context.Context, key aws.Credentials, request *http.Request, payloadHash, service, region string,
	at time.Time, options ...func(*v4.SignerOptions),
) error {
	return v4.NewSigner().SignHTTP(ctx, key, request, payloadHash, service, region, at, options...)
}

// wholeReplies keeps from the SDK a success that is empty or cut short, which it could read as an empty list.
type wholeReplies struct{ transport http.RoundTripper }

func (w wholeReplies) Do(request *http.Request) (*http.Response, error) {
	response, err := w.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	_ = response.Body.Close()
	if err != nil {
		return nil, kit.TransportError(err)
	}
	if response.StatusCode/100 == 2 && !bytes.HasSuffix(bytes.TrimSpace(body), []byte("Response>")) {
		return nil, providers.Errorf(providers.Unknown, "the API's reply cannot be read")
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}
