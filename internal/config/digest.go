package config

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/pkg/providers"
)

// digest is the first 16 hex digits of the SHA-256 of canonical JSON: sorted keys and no spaces.
//
// Digests are stored, and compared between releases: another Home makes a group new, and another Machine replaces
// its nodes. What goes into them must never change, and a field that is added must be left out while it is unset.
func digest(canonical ...[]byte) string {
	hash := sha256.New()
	for _, piece := range canonical {
		hash.Write(piece)
	}
	return hex.EncodeToString(hash.Sum(nil)[:8])
}

// encode takes only types that always encode: strings, finite numbers, booleans, valid JSON and collections of them.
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

// settingsDigest covers the private values too, through each spec's ID. The sources come encoded, as thousands of
// groups may share thousands of them.
func settingsDigest(s settings.Settings, canonicalSources json.RawMessage) string {
	if canonicalSources == nil {
		return digest(sortKeys(encode(s)))
	}
	// The first match is the right one: keys of the user's choosing are all in specs and template, which sort later.
	const standIn = `"sources":{"":{}}`
	s.Sources = map[string]settings.Source{"": {}}
	before, after, _ := bytes.Cut(sortKeys(encode(s)), []byte(standIn))
	return digest(before, []byte(`"sources":`), canonicalSources, after)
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
