package github

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/scaler/scaler/internal/front/connector"
)

// signIn is the outcome of trading a credential for the Actions service's address and token. A failure is kept for a
// moment too, so that a hundred machines that ask at once do not spend the rate limit on a bad token.
type signIn struct {
	credential [sha256.Size]byte
	until      time.Time
	service    *url.URL
	token      string
	err        error
}

// grant is the reply of each step of signing in.
type grant struct{ Token, URL string }

func (g grant) whole() bool { return g.Token != "" }

// service makes a call whose url is a path in the Actions service. Unless the call has a token, it uses the service's.
func (s *System) service(ctx context.Context, c call, query url.Values) (answer, error) {
	for rejected := ""; ; {
		in, err := s.signIn(ctx, rejected)
		if err != nil {
			return answer{}, err
		}
		target := in.service.JoinPath(c.url)
		values := target.Query()
		maps.Copy(values, query)
		values.Set("api-version", "6.0-preview")
		target.RawQuery = values.Encode()

		sent := c
		sent.url = target.String()
		if c.token == "" {
			sent.token = in.token
		}
		a, err := s.send(ctx, sent)
		if refused(err).status != http.StatusUnauthorized || c.token != "" || rejected != "" {
			return a, err
		}
		rejected = in.token
	}
}

// signIn reads the credential, and signs in unless that has been done with it and gave another token than rejected.
func (s *System) signIn(ctx context.Context, rejected string) (signIn, error) {
	read, key := s.options.TokenFile.Token, "tokenFile"
	if s.options.TokenFile == "" {
		read, key = s.options.PrivateKeyFile.Read, "privateKeyFile"
	}
	credential, err := read()
	if err != nil {
		return signIn{}, fmt.Errorf("%s: %w", key, err)
	}
	select {
	case s.signingIn <- struct{}{}:
		defer func() { <-s.signingIn }()
	case <-ctx.Done():
		return signIn{}, fmt.Errorf("signing in to GitHub: %w", ctx.Err())
	}
	in, digest := s.signedIn, sha256.Sum256([]byte(credential))
	if in.credential == digest && time.Now().Before(in.until) && (in.err != nil || in.token != rejected) {
		return in, in.err
	}

	in = signIn{credential: digest}
	in.service, in.token, in.err = s.trade(ctx, credential)
	if in.err == nil {
		in.until = time.Now().Add(life(in.token))
	} else if ctx.Err() == nil {
		in.until = time.Now().Add(max(s.timing.pace, refused(in.err).wait))
	}
	s.signedIn = in
	return in, in.err
}

func (s *System) trade(ctx context.Context, credential string) (service *url.URL, token string, err error) {
	if s.options.TokenFile == "" {
		if credential, err = s.installationToken(ctx, credential); err != nil {
			return nil, "", err
		}
	}
	registration, err := decode[grant](s.send(ctx, call{
		what: "asking GitHub for a registration token", method: http.MethodPost, token: credential, want: []int{http.StatusCreated},
		url: fmt.Sprintf("%s/%s/%s/actions/runners/registration-token", s.scope.api, s.scope.kind, s.scope.name),
	}))
	if err != nil {
		return nil, "", s.advise(err, "tokenFile holds a token that is wrong, expired or revoked", s.scopeAdvice())
	}

	c := call{
		what: "signing in to GitHub Actions", method: http.MethodPost, url: s.scope.api + "/actions/runner-registration",
		scheme: "RemoteAuth", token: registration.Token, want: []int{http.StatusOK, http.StatusCreated},
		body: encode(map[string]string{"url": s.scope.page, "runner_event": "register"}),
	}
	for try := 0; ; try++ {
		admin, err := decode[grant](s.send(ctx, c))
		if err == nil {
			if service = s.address(admin.URL); service == nil {
				return nil, "", nonsense(c.what)
			}
			return service, admin.Token, nil
		}
		// A new registration token takes a moment to be known everywhere.
		r := refused(err)
		early := r.wait == 0 && (r.status == http.StatusUnauthorized || r.status == http.StatusForbidden)
		if !early || try == 4 || !connector.Sleep(ctx, s.timing.retry<<try) {
			const advice = "see that Actions and self-hosted runners are allowed there"
			return nil, "", s.advise(err, advice, advice)
		}
	}
}

// advise adds the likely cause to a failed call of the REST API.
func (s *System) advise(err error, unknown, forbidden string) error {
	switch r := refused(err); {
	case r.wait > 0:
		return fmt.Errorf("%w; GitHub asks for a wait of %s", err, r.wait)
	case r.status == http.StatusUnauthorized:
		return fmt.Errorf("%w; %s", err, unknown)
	case r.final() && r.message != "":
		return fmt.Errorf("%w; %s", err, forbidden)
	default:
		return fmt.Errorf("%w; see that url is right and has not moved, and that GitHub's API is at %s", err, s.scope.api)
	}
}

// scopeAdvice covers both causes, as GitHub answers 404 for what a credential may not see.
func (s *System) scopeAdvice() string {
	noun, classic, fine := "organization", "admin:org", "Self-hosted runners"
	switch s.scope.kind {
	case repository:
		noun, classic, fine = "repository", "repo", "Administration"
	case enterprise:
		return fmt.Sprintf("either url is wrong and there is no enterprise %s, or the token lacks the scope manage_runners:enterprise", s.scope.name)
	}
	lack := fmt.Sprintf("the App lacks the permission to write %q there", fine)
	if s.options.TokenFile != "" {
		lack = fmt.Sprintf("the token lacks the scope %s or the permission to write %q", classic, fine)
	}
	return fmt.Sprintf("either url is wrong and there is no %s %s, or %s", noun, s.scope.name, lack)
}

// life is how long to use the service's token. A wrong guess, as by a wrong clock, costs a 401 or an early sign-in.
func life(token string) time.Duration {
	var claims struct{ Exp int64 }
	if parts := strings.Split(token, "."); len(parts) == 3 {
		payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
		_ = json.Unmarshal(payload, &claims)
	}
	return max(time.Until(time.Unix(claims.Exp, 0)), 2*time.Minute) - time.Minute
}
