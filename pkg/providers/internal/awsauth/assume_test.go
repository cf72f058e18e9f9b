package awsauth

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

const (
	theirRole  = "arn:aws:iam::111122223333:role/scaler"
	externalID = "agreed-with-the-customer"
	ownKey     = "AKIAOURSELVES"
)

// trust is an STS on loopback that gives theirRole to ownKey with externalID. Its refusals quote the whole request.
type trust struct {
	url     string
	assumed atomic.Int32
}

func startTrust(t *testing.T, life time.Duration) *trust {
	s := &trust{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		action, id := r.FormValue("Action"), ownKey
		switch {
		case action == "AssumeRoleWithWebIdentity":
		case r.FormValue("RoleArn") == theirRole && r.FormValue("ExternalId") == externalID && strings.Contains(r.Header.Get("Authorization"), ownKey):
			id = fmt.Sprint("ASIATHEIRS", s.assumed.Add(1))
		default:
			w.WriteHeader(http.StatusForbidden)
			fmt.Fprintf(w, "<ErrorResponse><Error><Code>AccessDenied</Code><Message>no sts:AssumeRole for %s %s %s</Message></Error></ErrorResponse>",
				r.FormValue("ExternalId"), r.Header.Get("X-Amz-Security-Token"), r.Header.Get("Authorization"))
			return
		}
		fmt.Fprintf(w, "<%[1]sResponse><%[1]sResult><Credentials><AccessKeyId>%s</AccessKeyId><SecretAccessKey>secret</SecretAccessKey>"+
			"<SessionToken>session-token</SessionToken><Expiration>%s</Expiration></Credentials></%[1]sResult></%[1]sResponse>",
			action, id, time.Now().Add(life).UTC().Format(time.RFC3339))
	}))
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func (s *trust) open(t *testing.T, auth, external string) *Session {
	file := filepath.Join(t.TempDir(), "credential")
	proctest.Must(t, os.WriteFile(file, []byte(ownKey), 0o600))
	keys := map[string]string{"region": "eu-west-1", "auth": auth, "stsEndpoint": s.url, "assumeRoleARN": theirRole, "externalID": external}
	if auth == byWebIdentity {
		keys["roleARN"], keys["webIdentityTokenFile"] = "arn:aws:iam::444455556666:role/ours", file
	} else {
		keys["accessKeyIDFile"], keys["secretAccessKeyFile"] = file, file
	}
	if faults := Check(simkit.Values(keys)); faults != nil {
		t.Fatal(faults)
	}
	session, err := Open(providers.Account{Values: simkit.Values(keys)}, "ec2", nil)
	proctest.Must(t, err)
	return session
}

// signsWith returns the id of the key that a call is given.
func signsWith(t *testing.T, session *Session) (id string, err error) {
	_, err = Call(t.Context(), session, func(source aws.CredentialsProvider) (*aws.Credentials, error) {
		key, err := source.Retrieve(t.Context())
		id = key.AccessKeyID
		return &key, err
	})
	return id, err
}

func TestCallsAreMadeAsTheAssumedRoleWhichIsRenewedBeforeItEnds(t *testing.T) {
	t.Parallel()
	for _, auth := range []string{byAccessKey, byWebIdentity} {
		for life, second := range map[time.Duration]string{time.Hour: "ASIATHEIRS1", renewEarly / 2: "ASIATHEIRS2"} {
			session := startTrust(t, life).open(t, auth, externalID)
			for _, want := range []string{"ASIATHEIRS1", second} {
				if id, err := signsWith(t, session); id != want {
					t.Errorf("%s, for %s: got %q and %v, want %s", auth, life, id, err, want)
				}
			}
		}
	}
}

func TestARefusedRoleMakesNoCallAndQuotesNoCredential(t *testing.T) {
	t.Parallel()
	for _, auth := range []string{byAccessKey, byWebIdentity} {
		id, err := signsWith(t, startTrust(t, time.Hour).open(t, auth, "another-customer"))
		if id != "" || providers.KindOf(err) != providers.Auth || !strings.Contains(err.Error(), "no sts:AssumeRole") {
			t.Fatalf("%s: got %q and %v, want a denial", auth, id, err)
		}
		for _, secret := range []string{"another-customer", ownKey, "session-token"} {
			if strings.Contains(err.Error(), secret) {
				t.Errorf("%s: %q shows %s", auth, err, secret)
			}
		}
	}
}

func TestFaultsInAnAssumedRole(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		field string
		keys  map[string]string
	}{
		{"assumeRoleARN", map[string]string{"assumeRoleARN": "scaler"}},
		{"externalID", map[string]string{"externalID": externalID}},
		{"externalID", map[string]string{"assumeRoleARN": theirRole, "externalID": "two words"}},
		{"externalID", map[string]string{"assumeRoleARN": theirRole, "externalID": strings.Repeat("x", maxExternalID+1)}},
		{"stsEndpoint", map[string]string{"stsEndpoint": "https://sts.invalid"}},
	} {
		if faults := Check(simkit.Values(c.keys)); len(faults) != 1 || faults[0].Field != c.field {
			t.Errorf("%v has the faults %v, want one in %s", c.keys, faults, c.field)
		}
	}
}
