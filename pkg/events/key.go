package events

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
)

const (
	maxGroupBytes = 63
	hashMark      = "~"
	hashDigits    = 32
	groupRule     = "1 to 63 letters, digits, '_' or '-', starting with a letter or digit"
)

// NewKey returns the identity of a request. An empty source is [DefaultSource]. For a dry run, id is [Request.ResultID].
func NewKey(group, source, id string) Key {
	return Key{Group: groupToken(group), Source: Token(cmp.Or(source, DefaultSource)), ID: Token(id)}
}

// String returns the key as it stands in a subject: group.source.id.
func (k Key) String() string {
	return k.Group + "." + k.Source + "." + k.ID
}

// Token returns a source or an id as it stands in a subject: unchanged if it matches [A-Za-z0-9_-]{1,128},
// otherwise "~" and the first 32 hex digits of its SHA-256. That goes for a token with a "~" too, so apply it once.
func Token(s string) string {
	if isPlainToken(s) {
		return s
	}
	return hashToken(s)
}

// ValidateGroup says why name cannot be a group's name, or returns nil.
func ValidateGroup(name string) error {
	if !isGroupName(name) {
		return fmt.Errorf("group name %s must be %s", quote(name), groupRule)
	}
	return nil
}

func groupToken(name string) string {
	if isGroupName(name) {
		return name
	}
	return hashToken(name)
}

func isGroupName(s string) bool {
	return len(s) <= maxGroupBytes && isPlainToken(s) && s[0] != '_' && s[0] != '-'
}

func isPlainToken(s string) bool {
	if s == "" || len(s) > MaxNameBytes {
		return false
	}
	for i := range len(s) {
		switch c := s[i]; {
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9', c == '_', c == '-':
		default:
			return false
		}
	}
	return true
}

func hashToken(s string) string {
	sum := sha256.Sum256([]byte(s))
	return hashMark + hex.EncodeToString(sum[:hashDigits/2])
}

func isHashToken(s string) bool {
	digits, marked := strings.CutPrefix(s, hashMark)
	return marked && len(digits) == hashDigits && isLowerHex(digits)
}

func isLowerHex(s string) bool {
	return strings.TrimLeft(s, "0123456789abcdef") == ""
}
