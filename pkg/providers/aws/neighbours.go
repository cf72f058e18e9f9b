package aws

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/internal/awsauth"
	"github.com/scaler/scaler/pkg/providers/kit"
)

// query is a read of EC2 or EKS. These few are made by hand, which spares compiling the SDK's largest package.
type query struct{ service, action, path, form string }

func ec2Query(action string, form url.Values) query {
	form.Set("Action", action)
	form.Set("Version", "2016-11-15")
	return query{service: "ec2", action: action, path: "/", form: form.Encode()}
}

// lookUp decodes a query's answer. While the service is away it gives the last answer, so that a template loses nothing.
func lookUp[T any](ctx context.Context, p *provider, q query) (answer T, err error) {
	decode := json.Unmarshal
	if q.service == "ec2" {
		decode = xml.Unmarshal
	}
	body, err := p.send(ctx, q)
	if err == nil && decode(body, &answer) != nil {
		err = providers.Errorf(providers.Unknown, "%s:%s: the reply cannot be read", q.service, q.action)
	}
	if err == nil {
		p.answers.Store(q, answer)
		return answer, nil
	}
	if last, known := p.answers.Load(q); known && providers.KindOf(err) != providers.Auth && providers.KindOf(err) != providers.Permanent {
		return last.(T), nil
	}
	return *new(T), err
}

func (p *provider) send(ctx context.Context, q query) ([]byte, error) {
	key, err := p.session.Key(ctx)
	if err != nil {
		return nil, err
	}
	request, err := p.request(ctx, q)
	if err == nil {
		err = awsauth.Signer{}.SignHTTP(ctx, key, request, fmt.Sprintf("%x", sha256.Sum256([]byte(q.form))), q.service, p.session.Region, time.Now())
	}
	if err != nil {
		return nil, providers.Errorf(providers.Permanent, "%s:%s: %s", q.service, q.action, awsauth.Tidy(err.Error()))
	}
	var body []byte
	response, err := p.transport.RoundTrip(request)
	if err == nil {
		defer response.Body.Close()
		body, err = io.ReadAll(io.LimitReader(response.Body, awsauth.MaxReplyBytes))
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s:%s: %w", q.service, q.action, kit.TransportError(err))
	case response.StatusCode != http.StatusOK:
		return nil, p.session.Classify(refusalIn(response, body, q), key)
	}
	return body, nil
}

func (p *provider) request(ctx context.Context, q query) (*http.Request, error) {
	base := p.endpoints[q.service]
	if base == "" {
		// The services of a partition share its domain.
		own, err := autoscaling.NewDefaultEndpointResolverV2().ResolveEndpoint(ctx, autoscaling.EndpointParameters{Region: &p.session.Region})
		if err != nil {
			return nil, err
		}
		base = strings.Replace(own.URI.String(), "autoscaling", q.service, 1)
	}
	address := strings.TrimSuffix(base, "/") + q.path
	if q.form == "" {
		return http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(q.form))
	if err == nil {
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	return request, err
}

// refusalIn reads either service's error as the SDK would.
func refusalIn(response *http.Response, body []byte, q query) error {
	var worded struct {
		Code    string `xml:"Errors>Error>Code"`
		Message string `xml:"Errors>Error>Message"`
	}
	if json.Unmarshal(body, &worded) != nil {
		_ = xml.Unmarshal(body, &worded)
	}
	code, _, _ := strings.Cut(response.Header.Get("X-Amzn-Errortype"), ":")
	return &smithy.OperationError{OperationName: q.service + ":" + q.action, Err: &smithyhttp.ResponseError{
		Response: &smithyhttp.Response{Response: response},
		Err:      &smithy.GenericAPIError{Code: cmp.Or(code, worded.Code, fmt.Sprint("HTTP ", response.StatusCode)), Message: worded.Message},
	}}
}
