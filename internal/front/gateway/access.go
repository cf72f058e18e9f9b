package gateway

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// admit returns the source that a call's token fixes, which is empty without tokens.
func (g *Gateway) admit(w http.ResponseWriter, r *http.Request) (source string, err error) {
	if g.Tokens == nil {
		return "", g.admitLocal(r)
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		w.Header().Set("WWW-Authenticate", `Bearer realm="scaler"`)
		return "", problemf(http.StatusUnauthorized, "send a token in the header Authorization: Bearer TOKEN")
	}
	if source = g.Tokens.source(strings.TrimSpace(token)); source == "" {
		w.Header().Set("WWW-Authenticate", `Bearer realm="scaler", error="invalid_token"`)
		return "", problemf(http.StatusUnauthorized, "the token is not in the gateway's tokens file")
	}
	return source, nil
}

// admitLocal keeps out other sites' pages, which reach loopback through the user's browser. A site that points its
// own name at loopback is of the same origin as far as the browser knows, and shows only in the Host header.
func (g *Gateway) admitLocal(r *http.Request) error {
	if !namesLoopback(r.Host) {
		return problemf(http.StatusForbidden, "without --tokens the gateway answers only to localhost and loopback addresses, not to %q", r.Host)
	}
	if err := g.crossOrigin.Check(r); err != nil {
		return problemf(http.StatusForbidden, "a page of another origin may not send requests: %v", err)
	}
	return nil
}

func namesLoopback(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	if address, err := netip.ParseAddr(host); err == nil {
		return address.IsLoopback()
	}
	return strings.EqualFold(strings.TrimSuffix(host, "."), "localhost")
}
