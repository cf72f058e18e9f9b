package gitea

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"net/http"
)

// maxWebhookBytes is many times a workflow_job event.
const maxWebhookBytes = 1 << 20

// Signed reports whether a webhook was signed with a secret. Nothing else of it is read: it only prompts a read of the demand.
func Signed(r *http.Request, secret string) bool {
	signature, err := hex.DecodeString(r.Header.Get("X-Gitea-Signature"))
	if err != nil || len(signature) != sha256.Size {
		return false
	}
	mac := hmac.New(sha256.New, []byte(secret))
	_, err = io.Copy(mac, io.LimitReader(r.Body, maxWebhookBytes))
	return err == nil && hmac.Equal(signature, mac.Sum(nil))
}
