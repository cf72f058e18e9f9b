package github

import (
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

func (h *Hub) grant(token, use string) string {
	h.grants[token] = use
	return token
}

func (h *Hub) installationToken(r *http.Request) reply {
	switch {
	case !h.fromApp(bearer(r)):
		return refusal(http.StatusUnauthorized, "A JSON web token could not be decoded")
	case number(r, "id") != InstallationID:
		return refusal(http.StatusNotFound, "Not Found")
	}
	return answer(http.StatusCreated, object{"token": h.grant("ghs_"+h.newSecret(), forREST)})
}

func (h *Hub) fromApp(jwt string) bool {
	parts := strings.Split(jwt, ".")
	if len(parts) != 3 || h.options.AppKey == nil {
		return false
	}
	var fields struct {
		Alg, Iss string
		Iat, Exp int64
	}
	for _, part := range parts[:2] {
		text, _ := base64.RawURLEncoding.DecodeString(part)
		_ = json.Unmarshal(text, &fields)
	}
	signature, _ := base64.RawURLEncoding.DecodeString(parts[2])
	digest, now := sha256.Sum256([]byte(parts[0]+"."+parts[1])), time.Now().Unix()
	return rsa.VerifyPKCS1v15(h.options.AppKey, crypto.SHA256, digest[:], signature) == nil &&
		fields.Alg == "RS256" && fields.Iss == AppID && fields.Iat <= now && now < fields.Exp && fields.Exp <= now+600
}

func (h *Hub) registrationToken(r *http.Request) reply {
	scope := strings.TrimSuffix(strings.TrimPrefix(r.URL.Path, "/api/v3/"), "/actions/runners/registration-token")
	switch token := bearer(r); {
	case token != h.token && token != WeakToken && h.grants[token] != forREST:
		return refusal(http.StatusUnauthorized, "Bad credentials")
	case !slices.Contains([]string{"orgs/" + Organization, "repos/" + Repository, Enterprise}, scope):
		return refusal(http.StatusNotFound, "Not Found")
	case token == WeakToken:
		return refusal(http.StatusForbidden, "Resource not accessible by personal access token")
	}
	return answer(http.StatusCreated, object{"token": h.grant(h.newSecret(), forSignIn)})
}

func (h *Hub) signIn(r *http.Request) reply {
	body, _ := read[map[string]string](r)
	token, remote := strings.CutPrefix(r.Header.Get("Authorization"), "RemoteAuth ")
	switch {
	case !remote || h.grants[token] != forSignIn:
		return refusal(http.StatusUnauthorized, "Bad credentials")
	case h.faults.EarlyTokens > 0:
		h.faults.EarlyTokens--
		return refusal(http.StatusUnauthorized, "Bad credentials")
	case body["runner_event"] != "register" || !slices.Contains([]string{Organization, Repository, Enterprise}, strings.TrimPrefix(body["url"], h.URL+"/")):
		return refusal(http.StatusNotFound, "Not Found")
	}
	claims := base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp":%d}`, time.Now().Add(time.Hour).Unix()))
	return answer(http.StatusOK, object{"url": h.URL + "/tenant/", "token": h.grant("e30."+claims+"."+h.newSecret(), forService)})
}
