package alicloud

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	sdkcredentials "github.com/aliyun/alibaba-cloud-sdk-go/sdk/auth/credentials"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/sim/ess"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

// bareRig has an environment without credentials, in which the SDK refuses to ask the metadata service.
func bareRig(t *testing.T, account map[string]string) *rig {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		for _, prefix := range []string{"ALIBABA_CLOUD_", "ALICLOUD_", "ACCESS_KEY_"} {
			if strings.HasPrefix(name, prefix) {
				t.Setenv(name, "")
			}
		}
	}
	t.Setenv("ALIBABA_CLOUD_ECS_METADATA_DISABLED", "true")
	t.Setenv("REGION_ID", ess.Region)
	r := newRig(t, ess.Options{})
	r.p = r.open(simkit.Values(account))
	return r
}

func TestAccessKeysFromTheUsualVariables(t *testing.T) {
	r := bareRig(t, nil)
	if err := r.observeFails(providers.Auth); !strings.Contains(err.Error(), "ACCESS_KEY_ID") || len(r.Calls()) > 0 {
		t.Errorf("with no credential: %v, after %d requests", err, len(r.Calls()))
	}
	for _, variable := range r.Env() {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(strings.TrimPrefix(name, "ALIBABA_CLOUD_"), value)
	}
	id, secret, token := r.IssueSession(time.Now().Add(time.Hour))
	t.Setenv("ALIBABA_CLOUD_ACCESS_KEY_ID", id)
	t.Setenv("ALIBABA_CLOUD_SECURITY_TOKEN", token)
	r.observe() // the incomplete set is passed over

	t.Setenv("ALIBABA_CLOUD_ACCESS_KEY_SECRET", "wrong")
	if err := r.observeFails(providers.Auth); strings.Contains(err.Error(), id) {
		t.Errorf("the error quotes the request: %v", err)
	}
	t.Setenv("ALIBABA_CLOUD_ACCESS_KEY_SECRET", secret)
	r.observe()

	r.p = r.open(r.Account())
	r.observe() // the account's own key does not take the usual token
	r.p = r.open(simkit.Values(map[string]string{"accessKeyIDEnv": "UNSET_ID", "accessKeySecretEnv": "UNSET_SECRET"}))
	_ = r.observeFails(providers.Auth)
}

func TestRRSA(t *testing.T) {
	r := bareRig(t, nil)
	var assumed atomic.Int32
	sts := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if token := request.FormValue("OIDCToken"); token != "good-jwt" || request.FormValue("RoleArn") != "acs:ram::1:role/scaler" {
			http.Error(w, `{"Code":"AuthenticationFail.OIDCToken.Invalid","Message":"`+token+`"}`, http.StatusBadRequest)
			return
		}
		assumed.Add(1)
		expires := time.Now().Add(time.Hour).UTC()
		id, secret, token := r.IssueSession(expires)
		fmt.Fprintf(w, `{"Credentials":{"AccessKeyId":%q,"AccessKeySecret":%q,"SecurityToken":%q,"Expiration":%q}}`, id, secret, token, expires.Format(time.RFC3339))
	}))
	defer sts.Close()
	// The SDK copies the default transport, which is the only way to make it trust the server.
	usual := http.DefaultTransport
	http.DefaultTransport = sts.Client().Transport
	defer func() { http.DefaultTransport = usual }()

	file, err := r.SecretFile("oidc", "stale-jwt")
	r.expect("", err)
	t.Setenv("ALICLOUD_ROLE_ARN", "acs:ram::1:role/scaler")
	t.Setenv("ALIBABA_CLOUD_OIDC_PROVIDER_ARN", "acs:ram::1:oidc-provider/ack")
	t.Setenv("ALICLOUD_OIDC_TOKEN_FILE_PATH", file)
	r.p = r.open(simkit.Values(map[string]string{"stsHost": sts.Listener.Addr().String()}))
	if err := r.observeFails(providers.Auth); strings.Contains(err.Error(), "jwt") {
		t.Errorf("the error quotes the token: %v", err)
	}

	_, err = r.SecretFile("oidc", "good-jwt")
	r.expect("", err)
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			if _, err := r.p.instances(t.Context(), "asg-web"); err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	if assumed.Load() != 1 {
		t.Errorf("the role was assumed %d times", assumed.Load())
	}
}

// fakeRole stands in for the SDK's client of the metadata service, whose address cannot be changed.
type fakeRole func() (*sdkcredentials.Credentials, error)

func (f fakeRole) GetCredentials() (*sdkcredentials.Credentials, error) { return f() }
func (fakeRole) GetProviderName() string                                { return "fake" }

func TestRAMRole(t *testing.T) {
	r := bareRig(t, map[string]string{"auth": byRAMRole})
	var failure error
	lifetime := -time.Second
	r.p.identity.newRole = func() (sdkcredentials.CredentialsProvider, error) {
		return fakeRole(func() (*sdkcredentials.Credentials, error) {
			id, secret, token := r.IssueSession(time.Now().Add(lifetime))
			return &sdkcredentials.Credentials{AccessKeyId: id, AccessKeySecret: secret, SecurityToken: token}, failure
		}), nil
	}
	failure = errors.New("refresh Ecs sts token err, httpStatus: 404, message = none")
	_ = r.observeFails(providers.Auth)
	failure = errors.New("refresh Ecs sts token err: timeout")
	_ = r.observeFails(providers.Transient)
	failure = nil
	_ = r.observeFails(providers.Transient) // the key has expired, and is dropped
	lifetime = time.Hour
	r.observe()
}

func TestHTTPSIsTheDefault(t *testing.T) {
	r := newRig(t, ess.Options{})
	opened, err := Driver().Open(providers.Account{Values: r.Account()})
	r.expect("", err)
	r.p = opened.(*provider)
	var asked string
	r.p.transport = transportFunc(func(request *http.Request) (*http.Response, error) {
		asked = request.URL.Scheme + "://" + request.URL.Host
		return nil, errors.New("not sent")
	})
	if _ = r.observeFails(providers.Unknown); asked != "https://ess.aliyuncs.com" {
		t.Errorf("the request was for %s", asked)
	}
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func TestFaultsInSettings(t *testing.T) {
	for field, account := range map[string]map[string]string{
		"region":      {"region": "cn hangzhou"},
		"ramRoleName": {"ramRoleName": "scaler"},
		"stsHost":     {"stsHost": "https://sts.aliyuncs.com"},
		"auth":        {"auth": byRAMRole, "accessKeyIDEnv": "ID"},
	} {
		if faults := checkAccount(simkit.Values(account)); len(faults) != 1 || faults[0].Field != field {
			t.Errorf("%v has the faults %v", account, faults)
		}
	}
	if faults := checkSpec(simkit.Values(map[string]string{"scalingGroupID": "my group"})); len(faults) != 1 {
		t.Errorf("a bad id has the faults %v", faults)
	}
}
