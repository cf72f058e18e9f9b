// Package idempotency holds what makes a request take effect once: its fingerprint, the keys of the provider
// calls made for it, and the store that remembers its result.
package idempotency

import (
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"time"

	"github.com/scaler/scaler/internal/base/stepkey"
	"github.com/scaler/scaler/pkg/events"
)

// Fingerprint is a digest of what a request says. Two encodings or spellings of one request share it.
func Fingerprint(request events.Request) string {
	if request.Source == "" {
		request.Source = events.DefaultSource
	}
	// Writing a request out cannot fail.
	canonical, _ := request.MarshalJSON()
	return digest(canonical)
}

// FingerprintOf is the fingerprint of a message, valid or not.
func FingerprintOf(envelope events.Envelope) string {
	if envelope.Err != nil {
		return digest(envelope.Echo)
	}
	return Fingerprint(envelope.Request)
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}

// SequenceID is the id of a request that names none, given when its stream was created.
func SequenceID(streamCreated time.Time, sequence uint64) string {
	return "seq-" + strconv.FormatInt(streamCreated.UnixNano(), 10) + "-" + strconv.FormatUint(sequence, 10)
}

// StepKey is the key of a group's nth step. The record's random id keeps it apart from every other group's,
// and the salt from the step that had this number before a backup was restored.
func StepKey(recordID string, n uint64, salt uint16) string {
	return stepkey.New(recordID, n, salt)
}

// ParseStepKey undoes StepKey.
func ParseStepKey(key string) (recordID string, n uint64, ok bool) {
	return stepkey.Parse(key)
}
