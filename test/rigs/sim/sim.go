// Package sim lists the cloud simulators. Each one here is run by the cloud tests and by the cloud demo.
package sim

import (
	"github.com/scaler/scaler/test/rigs/sim/asg"
	"github.com/scaler/scaler/test/rigs/sim/ec2"
	"github.com/scaler/scaler/test/rigs/sim/ess"
	"github.com/scaler/scaler/test/rigs/sim/hcloud"
	"github.com/scaler/scaler/test/rigs/sim/metal"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

// Simulator is one cloud, or one mode of a cloud that behaves differently enough to be tested apart.
type Simulator struct {
	// Name is fit to name an account or a group.
	Name string
	// Start returns a fresh cloud with no groups. The caller closes it.
	Start func() (simkit.Cloud, error)
}

// All lists the simulators.
func All() []Simulator {
	return []Simulator{
		{"aws", func() (simkit.Cloud, error) { return asg.Start() }},
		{"ess", func() (simkit.Cloud, error) { return ess.Start(ess.Options{}) }},
		{"ess-desired", func() (simkit.Cloud, error) { return ess.Start(ess.Options{DesiredCapacity: true}) }},
		{"metal", func() (simkit.Cloud, error) { return metal.Start() }},
		{"hetzner", func() (simkit.Cloud, error) { return hcloud.Start() }},
		{"ec2", func() (simkit.Cloud, error) { return ec2.Start(ec2.Options{Queue: true}) }},
	}
}
