package awsauth

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/kit"
)

// The values of auth.
const (
	byAccessKey    = "accessKey"
	byWebIdentity  = "webIdentity"
	byContainer    = "container"
	byInstanceRole = "instanceRole"
)

// renewEarly leaves a role's key time to wait for the account's budget after it has signed a request.
const renewEarly = 4 * time.Minute

// agentHosts are where ECS and EKS Pod Identity serve a container's credentials.
var agentHosts = []string{"169.254.170.2", "169.254.170.23", "fd00:ec2::23"}

// onThisHost reaches the machine's own credential services, which no proxy can.
var onThisHost = &http.Client{
	Transport:     &http.Transport{DisableKeepAlives: true},
	Timeout:       10 * time.Second,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// identity has the one source of credentials that the account names. It never tries another.
type identity struct {
	settings
	sender sts.HTTPClient
	// role is nil for an access key, which is read at each use.
	role *aws.CredentialsCache
	// signer is who asks for the role of assumeRoleARN, and nil without one.
	signer *identity
}

func newIdentity(s settings, sender sts.HTTPClient) *identity {
	id := &identity{settings: s, sender: sender}
	sources := map[string]aws.CredentialsProviderFunc{byWebIdentity: id.webIdentity, byContainer: container, byInstanceRole: instanceRole}
	source := sources[s.Auth]
	if s.AssumeRoleARN != "" {
		s.AssumeRoleARN = ""
		source, id.signer = id.assumeRole, newIdentity(s, sender)
	}
	if source != nil {
		id.role = aws.NewCredentialsCache(source, func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = renewEarly })
	}
	return id
}

func (id *identity) key(ctx context.Context) (aws.Credentials, error) {
	if id.role == nil {
		return id.accessKey()
	}
	key, err := id.role.Retrieve(ctx)
	switch {
	case providers.KindOf(err) == providers.Unknown:
		// Whatever became of this request, the service has been sent nothing.
		return key, kit.WithKind(providers.Transient, kit.TransportError(err))
	case err == nil && !key.HasKeys():
		id.role.Invalidate()
		return key, providers.Errorf(providers.Auth, "no credential: the role %s gave an empty key", cmp.Or(id.AssumeRoleARN, "of auth: "+id.Auth))
	}
	return key, kit.TransportError(err)
}

// expire drops a role's key, and tells whether another can be had.
func (id *identity) expire() bool {
	if id.role != nil {
		id.role.Invalidate()
	}
	return id.role != nil
}

func (id *identity) accessKey() (key aws.Credentials, err error) {
	if key.AccessKeyID, err = (kit.Secret{Env: id.AccessKeyIDEnv, File: id.AccessKeyIDFile}).Read("AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY"); err != nil {
		if !id.namesKey() {
			err = providers.Errorf(providers.Auth, "%w, or set the account's auth to %s, %s or %s", err, byWebIdentity, byContainer, byInstanceRole)
		}
		return key, err
	}
	if key.SecretAccessKey, err = (kit.Secret{Env: id.SecretAccessKeyEnv, File: id.SecretAccessKeyFile}).Read("AWS_SECRET_ACCESS_KEY", "AWS_SECRET_KEY"); err != nil {
		return key, err
	}
	// The usual token belongs to the usual key alone.
	if id.namesToken() || !id.namesKey() && kit.Env("AWS_SESSION_TOKEN") != "" {
		key.SessionToken, err = kit.Secret{Env: id.SessionTokenEnv, File: id.SessionTokenFile}.Read("AWS_SESSION_TOKEN")
	}
	return key, err
}

func (id *identity) sts(key aws.CredentialsProvider) *sts.Client {
	return sts.New(sts.Options{Region: id.Region, BaseEndpoint: Optional(id.STSEndpoint), HTTPClient: id.sender, Retryer: aws.NopRetryer{}, Credentials: key})
}

func sessionName() string { return cmp.Or(kit.Env("AWS_ROLE_SESSION_NAME"), "scaler") }

func (id *identity) assumeRole(ctx context.Context) (aws.Credentials, error) {
	output, err := Call(ctx, &Session{Region: id.Region, identity: id.signer}, func(key aws.CredentialsProvider) (*sts.AssumeRoleOutput, error) {
		// The session lasts STS's default of an hour, which every role allows.
		return id.sts(key).AssumeRole(ctx, &sts.AssumeRoleInput{
			RoleArn: &id.AssumeRoleARN, ExternalId: Optional(id.ExternalID), RoleSessionName: aws.String(sessionName()),
		})
	}, id.ExternalID)
	if err != nil || output.Credentials == nil {
		return aws.Credentials{}, err
	}
	key := output.Credentials
	return aws.Credentials{
		AccessKeyID: aws.ToString(key.AccessKeyId), SecretAccessKey: aws.ToString(key.SecretAccessKey), SessionToken: aws.ToString(key.SessionToken),
		CanExpire: true, Expires: aws.ToTime(key.Expiration),
	}, nil
}

type identityToken string

func (t identityToken) GetIdentityToken() ([]byte, error) { return []byte(t), nil }

func (id *identity) webIdentity(ctx context.Context) (aws.Credentials, error) {
	role, file := cmp.Or(id.RoleARN, kit.Env("AWS_ROLE_ARN")), cmp.Or(id.WebIdentityTokenFile, kit.Env("AWS_WEB_IDENTITY_TOKEN_FILE"))
	if role == "" || file == "" {
		return aws.Credentials{}, providers.Errorf(providers.Auth, "no credential: set roleARN and webIdentityTokenFile, or AWS_ROLE_ARN and AWS_WEB_IDENTITY_TOKEN_FILE")
	}
	token, err := kit.Secret{File: file}.Read()
	if err != nil {
		return aws.Credentials{}, err
	}
	key, err := stscreds.NewWebIdentityRoleProvider(id.sts(nil), role, identityToken(token), func(o *stscreds.WebIdentityRoleOptions) {
		o.RoleSessionName = sessionName()
	}).Retrieve(ctx)
	if err != nil {
		return key, classify(err, nil, token)
	}
	return key, nil
}

func container(ctx context.Context) (aws.Credentials, error) {
	address, err := containerURL(kit.Env("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"), kit.Env("AWS_CONTAINER_CREDENTIALS_FULL_URI"))
	if err != nil {
		return aws.Credentials{}, err
	}
	var token string
	if file := kit.Env("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"); file != "" || kit.Env("AWS_CONTAINER_AUTHORIZATION_TOKEN") != "" {
		if token, err = (kit.Secret{File: file}).Read("AWS_CONTAINER_AUTHORIZATION_TOKEN"); err != nil {
			return aws.Credentials{}, err
		}
	}
	key, err := endpointcreds.New(address, func(o *endpointcreds.Options) {
		o.HTTPClient, o.Retryer, o.AuthorizationToken = onThisHost, aws.NopRetryer{}, token
	}).Retrieve(ctx)
	return key, agentError("the container's credential service", err)
}

// containerURL refuses an address that would take the token off the machine in the clear.
func containerURL(relative, full string) (string, error) {
	if relative != "" {
		return "http://" + agentHosts[0] + "/" + strings.TrimPrefix(relative, "/"), nil
	}
	parsed, err := url.Parse(full)
	if err != nil || !IsBaseURL(full) {
		return "", providers.Errorf(providers.Auth, "no credential: set AWS_CONTAINER_CREDENTIALS_RELATIVE_URI, or AWS_CONTAINER_CREDENTIALS_FULL_URI to a URL")
	}
	host := parsed.Hostname()
	ip, _ := netip.ParseAddr(host)
	if parsed.Scheme != "https" && host != "localhost" && !ip.IsLoopback() && !slices.Contains(agentHosts, host) {
		return "", providers.Errorf(providers.Auth, "AWS_CONTAINER_CREDENTIALS_FULL_URI must use HTTPS, loopback, or the address of the ECS or EKS agent")
	}
	return full, nil
}

func instanceRole(ctx context.Context) (aws.Credentials, error) {
	if strings.EqualFold(kit.Env("AWS_EC2_METADATA_DISABLED"), "true") {
		return aws.Credentials{}, providers.Errorf(providers.Auth, "no credential: AWS_EC2_METADATA_DISABLED forbids auth: %s", byInstanceRole)
	}
	client := imds.New(imds.Options{
		Endpoint: kit.Env("AWS_EC2_METADATA_SERVICE_ENDPOINT"), HTTPClient: onThisHost, Retryer: aws.NopRetryer{}, EnableFallback: aws.FalseTernary,
	})
	key, err := ec2rolecreds.New(func(o *ec2rolecreds.Options) { o.Client = client }).Retrieve(ctx)
	return key, agentError("the instance metadata service", err)
}

// agentError quotes nothing of a reply, which may hold a key.
func agentError(service string, err error) error {
	if err == nil {
		return nil
	}
	var replied interface{ HTTPStatusCode() int }
	if !errors.As(err, &replied) || replied.HTTPStatusCode() == 0 {
		return providers.Errorf(providers.Transient, "no credential: %s gave no usable answer", service)
	}
	kind, status := providers.Transient, replied.HTTPStatusCode()
	if status/100 == 4 && status != http.StatusTooManyRequests {
		kind = providers.Auth
	}
	return providers.Errorf(kind, "no credential: %s answered HTTP %d", service, status)
}
