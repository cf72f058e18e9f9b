package ess

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// maxSkew is how far a request's timestamp may be from the cloud's clock.
const maxSkew = 15 * time.Minute

type accessKey struct {
	secret string
	// token and expires are set for a temporary key.
	token   string
	expires time.Time
}

func (c *Cloud) authenticate(method string, p params) *apiError {
	for _, name := range []string{"Action", "AccessKeyId", "Signature", "SignatureNonce", "Timestamp"} {
		if p.Get(name) == "" {
			return refuse("MissingParameter", "The parameter "+name+" is missing.")
		}
	}
	key, known := c.keys[p.Get("AccessKeyId")]
	signed := stringToSign(method, p.Values)
	sent, err := time.Parse("2006-01-02T15:04:05Z", p.Get("Timestamp"))
	switch {
	case !known:
		return refuse("InvalidAccessKeyId.NotFound", "There is no access key "+p.Get("AccessKeyId")+".")
	case !hmac.Equal([]byte(sign(signed, key.secret)), []byte(p.Get("Signature"))):
		// The real message echoes the request too, key id and token included.
		return &apiError{http.StatusForbidden, "SignatureDoesNotMatch", "The signature is wrong. server string to sign is:" + signed}
	case p.Get("SecurityToken") != key.token:
		return refuse("InvalidSecurityToken.MismatchWithAccessKey", "The token is not this key's.")
	case reached(key.expires, time.Now()):
		return refuse("InvalidSecurityToken.Expired", "The token has expired.")
	case err != nil || time.Since(sent).Abs() > maxSkew:
		return refuse("InvalidTimeStamp.Expired", "The timestamp is too far from now.")
	case c.nonces[p.Get("SignatureNonce")]:
		return refuse("SignatureNonceUsed", "The nonce has been used.")
	}
	c.nonces[p.Get("SignatureNonce")] = true
	return nil
}

func stringToSign(method string, query url.Values) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if name != "Signature" {
			pairs = append(pairs, escape(name)+"="+escape(query.Get(name)))
		}
	}
	return method + "&%2F&" + escape(strings.Join(pairs, "&"))
}

// escape follows RFC 3986.
func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

func sign(text, secret string) string {
	mac := hmac.New(sha1.New, []byte(secret+"&"))
	mac.Write([]byte(text))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
