// Package awsauth is what the providers for Amazon share: an account's region and credentials, the HTTP client, and
// errors that are safe to show. It links the SDK of no service but STS.
//
// A provider builds its SDK client by hand, from a [Session], [Signer] and aws.NopRetryer, and sends through [Call].
// The SDK's loader would bring shared files and a chain that ends at the metadata service.
package awsauth

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/kit"
)

// MaxReplyBytes is as much of a reply as is read.
const MaxReplyBytes = 256 << 20

// Session is one account's way in.
type Session struct {
	Region string
	// HTTP admits each request through the account, and sends it once.
	HTTP aws.HTTPClient

	identity *identity
	kinds    map[string]providers.Kind
}

// Open contacts nothing. Service is the one that the account's endpoint moves. Kinds has the provider's own error
// codes, which outrank those that all services share.
func Open(account providers.Account, service string, kinds map[string]providers.Kind) (*Session, error) {
	var s settings
	if err := account.Values.Decode(&s); err != nil {
		return nil, err
	}
	if account.Endpoint != "" && !IsBaseURL(account.Endpoint) {
		return nil, providers.Errorf(providers.Permanent, "the endpoint must be a URL such as https://%s.eu-west-1.amazonaws.com", service)
	}
	s.Region = cmp.Or(s.Region, kit.Env("AWS_REGION", "AWS_DEFAULT_REGION"))
	sender := wholeReplies{kit.Transport(account)}
	return &Session{Region: s.Region, HTTP: sender, identity: newIdentity(s, sender), kinds: kinds}, nil
}

// Call has send make one request with the account's key. Its error has a kind, and holds neither the key nor any of
// the secrets, such as user data, that the request carried.
func Call[Out any](ctx context.Context, s *Session, send func(aws.CredentialsProvider) (*Out, error), secrets ...string) (*Out, error) {
	if !regionShape.MatchString(s.Region) {
		return nil, providers.Errorf(providers.Permanent, "no region: set the account's region, or AWS_REGION, to one such as eu-west-1")
	}
	key, err := s.Key(ctx)
	if err != nil {
		return nil, err
	}
	output, err := send(credentials.StaticCredentialsProvider{Value: key})
	if err == nil {
		return output, nil
	}
	err = s.Classify(err, key, secrets...)
	if expired(err) && s.identity.expire() {
		err = kit.WithKind(providers.Transient, err)
	}
	return nil, err
}

// Key returns the key for a request that is signed by hand.
func (s *Session) Key(ctx context.Context) (aws.Credentials, error) { return s.identity.key(ctx) }

// Classify turns an error of the SDK's into one that has a kind, and neither the key nor the secrets.
func (s *Session) Classify(err error, key aws.Credentials, secrets ...string) error {
	return classify(err, s.kinds, append([]string{key.AccessKeyID, key.SecretAccessKey, key.SessionToken}, secrets...)...)
}

// Signer derives its signing key for each request. The SDK's keeps it all day under the key's id, so a new id
// that was read with the old secret, in the middle of a rotation, would never work.
type Signer struct{}

func (Signer) SignHTTP(ctx context.Context, key aws.Credentials, request *http.Request, payloadHash, service, region string,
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
	body, err := io.ReadAll(io.LimitReader(response.Body, MaxReplyBytes))
	_ = response.Body.Close()
	if err != nil {
		return nil, kit.TransportError(err)
	}
	if response.StatusCode/100 == 2 && !whole(request, bytes.TrimSpace(body)) {
		return nil, providers.Errorf(providers.Unknown, "the API's reply cannot be read")
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

func whole(request *http.Request, body []byte) bool {
	if request.Header.Get("X-Amz-Target") != "" {
		// SQS speaks JSON, and answers some calls with nothing.
		return len(body) == 0 || json.Valid(body)
	}
	return bytes.HasSuffix(body, []byte("Response>"))
}
