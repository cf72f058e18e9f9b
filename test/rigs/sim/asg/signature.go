package asg

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

const signatureLife = 15 * time.Minute

var authorization = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=([^/]+)/([^,]+), ?SignedHeaders=([^,]+), ?Signature=([0-9a-f]{64})$`)

func forbidden(code, message string) *refusal {
	return &refusal{status: http.StatusForbidden, Code: code, Message: message}
}

// authenticate checks Signature Version 4 without the SDK's signer, so that the two check each other.
func (c *Cloud) authenticate(r *http.Request, body []byte, service string) *refusal {
	parts := authorization.FindStringSubmatch(r.Header.Get("Authorization"))
	if parts == nil {
		return forbidden("MissingAuthenticationToken", "Request is missing Authentication Token")
	}
	id, scope, signed, signature := parts[1], parts[2], strings.Split(parts[3], ";"), parts[4]
	stamp := r.Header.Get("X-Amz-Date")
	signedAt, err := time.Parse("20060102T150405Z", stamp)
	switch {
	case c.revoked || id != keyID || r.Header.Get("X-Amz-Security-Token") != sessionToken:
		return forbidden("InvalidClientTokenId", "The security token included in the request is invalid.")
	case err != nil || !slices.Contains(signed, "host") || !slices.Contains(signed, "x-amz-date"):
		return &refusal{status: http.StatusBadRequest, Code: "IncompleteSignature", Message: "The host and the date must be signed."}
	case scope != stamp[:8]+"/"+region+"/"+service+"/aws4_request":
		return forbidden("SignatureDoesNotMatch", "Credential should be scoped to a valid region and service.")
	case time.Since(signedAt).Abs() > signatureLife:
		return forbidden("SignatureDoesNotMatch", "Signature expired: "+stamp)
	}

	var headers strings.Builder
	for _, name := range signed {
		value := strings.Join(r.Header.Values(name), ",")
		if name == "host" {
			value = r.Host
		}
		fmt.Fprintf(&headers, "%s:%s\n", name, strings.Join(strings.Fields(value), " "))
	}
	canonical := strings.Join([]string{r.Method, r.URL.EscapedPath(), r.URL.Query().Encode(), headers.String(), parts[3], digest(body)}, "\n")
	key := []byte("AWS4" + keySecret)
	for _, text := range append(strings.Split(scope, "/"), "AWS4-HMAC-SHA256\n"+stamp+"\n"+scope+"\n"+digest([]byte(canonical))) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(text))
		key = mac.Sum(nil)
	}
	if hex.EncodeToString(key) != signature {
		// Like the service's, this message echoes the session token.
		return forbidden("SignatureDoesNotMatch", "The signature does not match. The canonical request was:\n"+canonical)
	}
	return nil
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
