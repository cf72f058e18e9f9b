package github

import (
	"context"
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"time"
)

// installationToken trades an App's key for a token that does what a personal one would.
func (s *System) installationToken(ctx context.Context, keyPEM string) (string, error) {
	proof, err := appJWT(s.options.AppID, keyPEM)
	if err != nil {
		return "", fmt.Errorf("privateKeyFile: %w", err)
	}
	installation, err := decode[grant](s.send(ctx, call{
		what: "signing in to GitHub as the App", method: http.MethodPost, token: proof, want: []int{http.StatusCreated},
		url: fmt.Sprintf("%s/app/installations/%d/access_tokens", s.scope.api, s.options.InstallationID),
	}))
	if err != nil {
		return "", s.advise(err, "privateKeyFile holds no key of the App with this appID, or this machine's clock is wrong",
			"the App with this appID has no active installation with this installationID")
	}
	return installation.Token, nil
}

func appJWT(appID, keyPEM string) (string, error) {
	key := rsaKey(keyPEM)
	if key == nil {
		return "", errors.New("it must hold the App's RSA private key as GitHub gives it: in PEM, with no passphrase")
	}
	// GitHub takes none that is from its future or lasts over 10 minutes, so both ends leave room for a wrong clock.
	now := time.Now()
	claims := encode(struct {
		Issuer  string `json:"iss"`
		Issued  int64  `json:"iat"`
		Expires int64  `json:"exp"`
	}{appID, now.Add(-time.Minute).Unix(), now.Add(8 * time.Minute).Unix()})

	part := base64.RawURLEncoding.EncodeToString
	signed := part([]byte(`{"alg":"RS256","typ":"JWT"}`)) + "." + part(claims)
	digest := sha256.Sum256([]byte(signed))
	signature, err := rsa.SignPKCS1v15(nil, key, crypto.SHA256, digest[:])
	return signed + "." + part(signature), err
}

func rsaKey(keyPEM string) *rsa.PrivateKey {
	block, _ := pem.Decode([]byte(keyPEM))
	if block == nil {
		return nil
	}
	if key, err := x509.ParsePKCS1PrivateKey(block.Bytes); err == nil {
		return key
	}
	parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
	key, _ := parsed.(*rsa.PrivateKey)
	return key
}
