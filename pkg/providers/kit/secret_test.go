package kit

import (
	"strings"
	"testing"

	"github.com/scaler/scaler/pkg/providers"
)

func TestACredentialGivenAsItsVariablesNameIsNotRepeated(t *testing.T) {
	for env, shown := range map[string]bool{
		"UNSET_TEAM_B_ACCESS_KEY_SECRET":   true,
		"UNSETTOKEN":                       true,
		"unset_token":                      true,
		"dummyKeyId0123456789abcd":         false,
		"DUMMYKEYID0123456789":             false,
		"a7401b":                           false,
		"0123456789abcdef":                 false,
		"dummy_0123456789abcdefABCDEF0123": false,
	} {
		_, err := Secret{Env: env}.Read("USUAL")
		if providers.KindOf(err) != providers.Auth || strings.Contains(err.Error(), env) != shown {
			t.Errorf("%s gave %v", env, err)
		}
	}
}
