package ec2

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"regexp"
	"strings"
)

var authorization = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=` + keyID + `/(\d{8})/[^,]+, ?SignedHeaders=([^,]+), ?Signature=(\w+)$`)

// signed tells whether a request bears the account's Signature Version 4, for this region and service.
func signed(r *http.Request, body []byte, service string) bool {
	parts := authorization.FindStringSubmatch(r.Header.Get("Authorization"))
	if parts == nil || r.Header.Get("X-Amz-Security-Token") != sessionToken {
		return false
	}
	canonical := fmt.Appendf(nil, "%s\n%s\n%s\n", r.Method, r.URL.EscapedPath(), r.URL.Query().Encode())
	headers := r.Header.Clone()
	headers.Set("Host", r.Host)
	for name := range strings.SplitSeq(parts[2], ";") {
		canonical = fmt.Appendf(canonical, "%s:%s\n", name, strings.Join(headers.Values(name), ","))
	}
	canonical = fmt.Appendf(canonical, "\n%s\n%x", parts[2], sha256.Sum256(body))
	key, scope := []byte("AWS4"+keySecret), []string{parts[1], region, service, "aws4_request"}
	for _, text := range append(scope, fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", r.Header.Get("X-Amz-Date"), strings.Join(scope, "/"), sha256.Sum256(canonical))) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(text))
		key = mac.Sum(nil)
	}
	return fmt.Sprintf("%x", key) == parts[3]
}
