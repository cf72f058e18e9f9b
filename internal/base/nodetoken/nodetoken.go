// Package nodetoken spells the tokens with which nodes check in.
//
// A token is never stored, and never leaves the gateway that it is shown to. What travels on NATS is its proof, a hash;
// what a record keeps is its digest, a hash of that. So reading a record gives nobody a node's voice. Both are looked up
// by hash, so the time that a look-up takes tells nothing of a token either.
package nodetoken

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
)

const secretBytes = 16

// Seed is random, and lives in one worker's memory for as long as that has a group.
type Seed [32]byte

// Token is that of the node in one slot of a step. It is the group's name, a dot, and 32 hex digits.
func (s *Seed) Token(group, stepKey string, slot int) string {
	mac := hmac.New(sha256.New, s[:])
	fmt.Fprintf(mac, "%s %d", stepKey, slot)
	return group + "." + hex.EncodeToString(mac.Sum(nil)[:secretBytes])
}

// Group returns what a token says its group is, and whether it has the shape of a token.
func Group(token string) (group string, shaped bool) {
	group, secret, _ := strings.Cut(token, ".")
	decoded, err := hex.DecodeString(secret)
	return group, err == nil && len(decoded) == secretBytes
}

// Proof is what a gateway passes on in place of a token.
func Proof(token string) string { return hash(token) }

// Digest is what a record keeps of a proof.
func Digest(proof string) string { return hash(proof) }

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:secretBytes])
}
