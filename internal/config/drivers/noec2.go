//go:build noec2

package drivers

import "github.com/scaler/scaler/pkg/providers"

// ec2Driver stands in for the driver, to say why it is missing.
func ec2Driver() providers.Driver {
	const missing = "this program was built with the tag noec2, which leaves the provider ec2 out: use a release, or make build"
	return providers.Driver{
		Name: "ec2", Cloud: true, Can: &providers.Capabilities{NamesMachines: true, TakesKey: true, OwnUserData: true},
		CheckAccount: func(providers.Values) []providers.Fault { return []providers.Fault{{Message: missing}} },
		Open: func(providers.Account) (providers.Provider, error) {
			return nil, providers.Errorf(providers.Permanent, missing)
		},
	}
}
