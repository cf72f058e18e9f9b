package aws

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

const (
	proof = "a-token-that-proves-who-we-are"
	role  = "arn:aws:iam::123456789012:role/scaler"
)

// issuer stands in, on loopback, for STS, a container's agent and the metadata service.
type issuer struct {
	url              string
	requests, issued atomic.Int32
	refusing         atomic.Bool
}

// startIssuer points every variable that could name a source of credentials at the issuer.
func (r *rig) startIssuer() *issuer {
	i := &issuer{}
	id, secret, token := r.Key()
	expires := time.Now().Add(time.Hour).UTC().Format(time.RFC3339)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		i.requests.Add(1)
		shown := request.Header.Get("Authorization") + request.Header.Get("X-Aws-Ec2-Metadata-Token") + request.FormValue("WebIdentityToken")
		switch {
		case request.Method == http.MethodPut:
			w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "300")
			fmt.Fprint(w, proof)
		case shown != proof || i.refusing.Load():
			http.Error(w, errorReply("AccessDenied", "not with "+shown), http.StatusForbidden)
		case strings.HasSuffix(request.URL.Path, "/security-credentials/"):
			fmt.Fprint(w, "scaler")
		case request.FormValue("RoleArn") == role:
			i.issued.Add(1)
			fmt.Fprintf(w, "<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>%s</AccessKeyId>"+
				"<SecretAccessKey>%s</SecretAccessKey><SessionToken>%s</SessionToken><Expiration>%s</Expiration></Credentials>"+
				"</AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>", id, secret, token, expires)
		default:
			i.issued.Add(1)
			fmt.Fprintf(w, `{"Code":"Success","AccessKeyId":%q,"SecretAccessKey":%q,"Token":%q,"Expiration":%q}`, id, secret, token, expires)
		}
	}))
	r.t.Cleanup(server.Close)
	i.url = server.URL

	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
			r.t.Setenv(name, "")
		}
	}
	file, err := r.SecretFile("proof", proof+"\r\n")
	proctest.Must(r.t, err)
	for name, value := range map[string]string{
		"AWS_REGION": "eu-west-1", "AWS_ROLE_ARN": role, "AWS_WEB_IDENTITY_TOKEN_FILE": file, "AWS_EC2_METADATA_SERVICE_ENDPOINT": i.url,
		"AWS_CONTAINER_CREDENTIALS_FULL_URI": i.url + "/v1/credentials", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": file,
	} {
		r.t.Setenv(name, value)
	}
	return i
}

func (r *rig) listError() error {
	_, err := r.p.Observe(r.t.Context(), r.group, nil)
	return err
}

func TestARoleIsAssumedOnceAndARefusalQuotesNoToken(t *testing.T) {
	for _, auth := range []string{"webIdentity", "container", "instanceRole"} {
		t.Run(auth, func(t *testing.T) {
			r := newRig(t)
			i := r.startIssuer()
			r.account.Values = simkit.Values(map[string]string{"auth": auth, "stsEndpoint": i.url})
			r.restart()
			equal(t, "requests on opening", i.requests.Load(), 0)
			r.grow(1, 1)
			equal(t, "keys issued", i.issued.Load(), 1)

			i.refusing.Store(true)
			r.restart()
			err := r.listError()
			expectKind(t, err, providers.Auth)
			equal(t, "the token is shown", strings.Contains(err.Error(), proof), false)
		})
	}
}

func TestNoRoleIsUsedUnlessTheAccountAsks(t *testing.T) {
	r := newRig(t)
	i := r.startIssuer()
	r.account.Values = simkit.Values(map[string]string{"stsEndpoint": i.url})
	r.restart()
	expectKind(t, r.listError(), providers.Auth)
	equal(t, "requests", int(i.requests.Load())+len(r.Calls()), 0)
}

func TestARotatedKeyIsUsedAtOnceAndAWrongOneIsNotEchoed(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	_, secret, token := r.Key()
	_, err := r.SecretFile("secretAccessKeyFile", "not the secret")
	proctest.Must(t, err)
	err = r.listError()
	expectKind(t, err, providers.Auth)
	equal(t, "the error", err.Error(), "DescribeAutoScalingGroups: SignatureDoesNotMatch")
	equal(t, "the token is shown", strings.Contains(err.Error(), token), false)

	_, err = r.SecretFile("secretAccessKeyFile", "\uFEFF"+secret+"\r\n")
	proctest.Must(t, err)
	proctest.Must(t, r.listError())
}
