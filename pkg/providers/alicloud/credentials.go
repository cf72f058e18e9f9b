package alicloud

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"strings"
	"sync"
	"time"

	sdkcredentials "github.com/aliyun/alibaba-cloud-sdk-go/sdk/auth/credentials"
	sdkerrors "github.com/aliyun/alibaba-cloud-sdk-go/sdk/errors"
	"golang.org/x/sync/singleflight"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/kit"
)

// The ways to sign in.
const (
	byAccessKey = "accessKey"
	byRRSA      = "rrsa"
	byRAMRole   = "ramRole"
)

// keyVars are the usual variables of an access key: the SDK's, then cluster-autoscaler's.
var keyVars = []struct{ id, secret, token string }{
	{"ALIBABA_CLOUD_ACCESS_KEY_ID", "ALIBABA_CLOUD_ACCESS_KEY_SECRET", "ALIBABA_CLOUD_SECURITY_TOKEN"},
	{"ACCESS_KEY_ID", "ACCESS_KEY_SECRET", ""},
}

// sessionCheck is how long a role's key is used before the SDK is asked again. It renews three minutes early.
const sessionCheck = 2 * time.Minute

// identity finds the key that signs a request. The SDK's own chain is never used: it ends at the metadata service.
type identity struct {
	settings
	account providers.Account
	// newRole makes the SDK's source of a role's keys.
	newRole func() (sdkcredentials.CredentialsProvider, error)

	// renewal also keeps the source, which has no lock, to one goroutine at a time.
	renewal singleflight.Group
	mu      sync.Mutex
	role    sdkcredentials.CredentialsProvider
	session sdkcredentials.CredentialsProvider
	checked time.Time
}

func newIdentity(s settings, account providers.Account) *identity {
	i := &identity{settings: s, account: account}
	i.newRole = i.sdkRole
	return i
}

func (i *identity) key(ctx context.Context) (sdkcredentials.CredentialsProvider, error) {
	if i.assumesRole() {
		return i.roleKey(ctx)
	}
	return i.accessKey()
}

func (i *identity) assumesRole() bool {
	switch {
	case i.Auth != "":
		return i.Auth != byAccessKey
	case i.namesKey() || i.namesRRSA():
		return !i.namesKey()
	}
	_, haveKey := usualKey()
	return !haveKey && i.roleARN() != ""
}

// usualKey returns the first complete set of keyVars, so that an id never meets another key's secret.
func usualKey() (index int, found bool) {
	for index, vars := range keyVars {
		if kit.Env(vars.id) != "" && kit.Env(vars.secret) != "" {
			return index, true
		}
	}
	return 0, false
}

func (i *identity) accessKey() (sdkcredentials.CredentialsProvider, error) {
	index, found := usualKey()
	if !found && !i.namesKey() {
		return nil, providers.Errorf(providers.Auth,
			"no credential: set %s and %s, or %s and %s, or the RRSA variables, or auth: ramRole in the account",
			keyVars[0].id, keyVars[0].secret, keyVars[1].id, keyVars[1].secret)
	}
	vars := keyVars[index]
	id, err := kit.Secret{Env: i.AccessKeyIDEnv, File: i.AccessKeyIDFile}.Read(vars.id)
	if err != nil {
		return nil, err
	}
	secret, err := kit.Secret{Env: i.AccessKeySecretEnv, File: i.AccessKeySecretFile}.Read(vars.secret)
	if err != nil {
		return nil, err
	}
	// The usual token belongs to the usual key alone.
	place := kit.Secret{Env: i.SecurityTokenEnv, File: i.SecurityTokenFile}
	if place == (kit.Secret{}) && (i.namesKey() || kit.Env(vars.token) == "") {
		return sdkcredentials.NewStaticAKCredentialsProvider(id, secret), nil
	}
	token, err := place.Read(vars.token)
	if err != nil {
		return nil, err
	}
	return sdkcredentials.NewStaticSTSCredentialsProvider(id, secret, token), nil
}

func (i *identity) roleARN() string {
	return cmp.Or(i.RoleARN, kit.Env("ALIBABA_CLOUD_ROLE_ARN", "ALICLOUD_ROLE_ARN"))
}

func (i *identity) sdkRole() (sdkcredentials.CredentialsProvider, error) {
	if i.Auth == byRAMRole {
		role, err := sdkcredentials.NewECSRAMRoleCredentialsProviderBuilder().WithRoleName(i.RAMRoleName).Build()
		if err != nil {
			return nil, providers.Errorf(providers.Auth, "no credential: ALIBABA_CLOUD_ECS_METADATA_DISABLED forbids the RAM role")
		}
		return role, nil
	}
	role, err := sdkcredentials.NewOIDCCredentialsProviderBuilder().
		WithRoleArn(i.roleARN()).
		WithOIDCProviderARN(cmp.Or(i.OIDCProviderARN, kit.Env("ALIBABA_CLOUD_OIDC_PROVIDER_ARN", "ALICLOUD_OIDC_PROVIDER_ARN"))).
		WithOIDCTokenFilePath(cmp.Or(i.OIDCTokenFile, kit.Env("ALIBABA_CLOUD_OIDC_TOKEN_FILE", "ALICLOUD_OIDC_TOKEN_FILE_PATH"))).
		WithRoleSessionName(cmp.Or(i.RoleSessionName, kit.Env("ALIBABA_CLOUD_SESSION_NAME", "ALIBABA_CLOUD_ROLE_SESSION_NAME", "ALICLOUD_SESSION_NAME"), "scaler")).
		WithSTSEndpoint(i.STSHost).
		Build()
	if err != nil {
		return nil, providers.Errorf(providers.Auth, "no credential: RRSA needs roleARN, oidcProviderARN and oidcTokenFile, "+
			"or ALIBABA_CLOUD_ROLE_ARN, ALIBABA_CLOUD_OIDC_PROVIDER_ARN and ALIBABA_CLOUD_OIDC_TOKEN_FILE")
	}
	return role, nil
}

func (i *identity) freshSession() sdkcredentials.CredentialsProvider {
	i.mu.Lock()
	defer i.mu.Unlock()
	if time.Since(i.checked) > sessionCheck {
		return nil
	}
	return i.session
}

// roleKey leaves a renewal running when ctx ends: the SDK cannot cancel one, but times it out.
func (i *identity) roleKey(ctx context.Context) (sdkcredentials.CredentialsProvider, error) {
	if session := i.freshSession(); session != nil {
		return session, nil
	}
	if err := i.account.Admit(ctx); err != nil {
		return nil, kit.TransportError(err)
	}
	select {
	case renewed := <-i.renewal.DoChan("", func() (any, error) { return i.renew() }):
		session, _ := renewed.Val.(sdkcredentials.CredentialsProvider)
		return session, renewed.Err
	case <-ctx.Done():
		return nil, kit.TransportError(ctx.Err())
	}
}

func (i *identity) renew() (session sdkcredentials.CredentialsProvider, err error) {
	defer func() {
		if recover() != nil {
			err = providers.Errorf(providers.Transient, "assume the role: the reply cannot be read")
		}
	}()
	i.mu.Lock()
	role := i.role
	i.mu.Unlock()
	if role == nil {
		if role, err = i.newRole(); err != nil {
			return nil, err
		}
	}
	key, err := role.GetCredentials()
	if err != nil {
		return nil, roleError(err)
	}
	session = sdkcredentials.NewStaticSTSCredentialsProvider(key.AccessKeyId, key.AccessKeySecret, key.SecurityToken)
	i.mu.Lock()
	defer i.mu.Unlock()
	i.role, i.session, i.checked = role, session, time.Now()
	return session, nil
}

// expire drops a role's key that ESS no longer takes, and tells whether there is a new one to be had.
func (i *identity) expire() bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.role, i.session = nil, nil
	return i.assumesRole()
}

// roleError quotes no reply, as one may hold a token.
func roleError(err error) error {
	if refused, ok := errors.AsType[*sdkerrors.ServerError](err); ok {
		kind := kindOfReply(refused.ErrorCode(), refused.HttpStatus())
		switch kind {
		case providers.Throttled:
		case providers.Unknown:
			kind = providers.Transient
		default:
			kind = providers.Auth
		}
		return providers.Errorf(kind, "assume the role: %w", refusalOf(refused))
	}
	if unread, ok := errors.AsType[*fs.PathError](err); ok {
		// The SDK's error quotes the path, which may be the token itself. The kit's does not.
		_, err := kit.Secret{File: unread.Path}.Read()
		return cmp.Or(err, error(providers.Errorf(providers.Auth, "no credential: the token's file could not be read")))
	}
	// The SDK tells the metadata service's status in text alone.
	if text := err.Error(); strings.Contains(text, " 404") || strings.Contains(text, " 403") {
		return providers.Errorf(providers.Auth, "no credential: the metadata service offers no such RAM role")
	}
	return providers.Errorf(providers.Transient, "assume the role: no usable answer from STS or the metadata service")
}
