package config

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"github.com/scaler/scaler/internal/group"
	"github.com/scaler/scaler/pkg/providers"
)

// digest is the first 16 hex digits of the SHA-256 of canonical JSON: sorted keys and no spaces.
//
// Digests are stored, and compared between releases: another Home makes a group new, and another Machine replaces
// its nodes. What goes into them must never change, and a field that is added must be left out while it is unset.
func digest(canonical json.RawMessage) string {
	sum := sha256.Sum256(canonical)
	return hex.EncodeToString(sum[:8])
}

// encode takes only types that always encode: strings, whole numbers, booleans, valid JSON and collections of them.
func encode[V any](v V) json.RawMessage {
	encoded, err := json.Marshal(v)
	if err != nil {
		panic("config: " + err.Error())
	}
	return encoded
}

func homeDigest(account *Account, spec providers.Values) string {
	return digest(encode(struct {
		Account  providers.Values `json:"account,omitempty"`
		Provider string           `json:"provider"`
		Spec     providers.Values `json:"spec,omitempty"`
	}{
		pick(account.Values, account.Driver.AccountFields, locates),
		account.Driver.Name,
		pick(spec, account.Driver.SpecFields, locates),
	}))
}

// settingsDigest covers the private values too, through each spec's ID.
func settingsDigest(settings *group.Settings) string {
	return digest(sortKeys(encode(settings)))
}

// sortKeys makes JSON independent of the order in which a struct declares its fields.
func sortKeys(encoded json.RawMessage) json.RawMessage {
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	var tree any
	if err := decoder.Decode(&tree); err != nil {
		panic("config: " + err.Error())
	}
	return encode(tree)
}
