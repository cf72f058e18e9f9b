package simkit

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/scaler/scaler/pkg/providers"
)

// Values returns settings whose values are all strings.
func Values(texts map[string]string) providers.Values {
	values := providers.Values{}
	for key, text := range texts {
		values[key], _ = json.Marshal(text) // a string always encodes
	}
	return values
}

// AccountYAML returns the cloud's account as a YAML mapping on one line. Each extra is a further "key: value".
func AccountYAML(c Cloud, extra ...string) string {
	return accountYAML(c, c.Account(), extra)
}

// SpecYAML returns the spec of a group as a YAML mapping on one line.
func SpecYAML(c Cloud, group string) string { return mapping(nil, c.Spec(group), nil) }

// CheckInSpecYAML is [SpecYAML] for a group that checks in.
func CheckInSpecYAML(c Carrier, group string) string { return mapping(nil, c.CheckInSpec(group), nil) }

// MissingYAML returns [Cloud.Missing] in the form of [AccountYAML] and [SpecYAML].
func MissingYAML(c Cloud, extra ...string) (account, spec string) {
	accountValues, specValues := c.Missing()
	return accountYAML(c, accountValues, extra), mapping(nil, specValues, nil)
}

func accountYAML(c Cloud, values providers.Values, extra []string) string {
	return mapping([]string{"provider: " + c.Provider(), fmt.Sprintf("endpoint: %q", c.URL())}, values, extra)
}

// mapping relies on JSON values being YAML too.
func mapping(before []string, values providers.Values, after []string) string {
	var own []string
	for _, key := range slices.Sorted(maps.Keys(values)) {
		own = append(own, key+": "+string(values[key]))
	}
	return "{" + strings.Join(slices.Concat(before, own, after), ", ") + "}"
}
