// Package drivers is the one place where the built-in providers are wired in.
package drivers

import (
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/alicloud"
	"github.com/scaler/scaler/pkg/providers/aws"
	"github.com/scaler/scaler/pkg/providers/equinixmetal"
	"github.com/scaler/scaler/pkg/providers/hetzner"
	"github.com/scaler/scaler/pkg/providers/local"
)

// All lists the providers that scaler-worker offers.
func All() []providers.Driver {
	return []providers.Driver{
		local.Driver(),
		alicloud.Driver(),
		aws.Driver(),
		ec2Driver(),
		equinixmetal.Driver(),
		hetzner.Driver(),
	}
}
