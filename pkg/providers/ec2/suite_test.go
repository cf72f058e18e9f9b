package ec2_test

import (
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/providers/ec2"
	"github.com/scaler/scaler/pkg/providers/providertest"
	sim "github.com/scaler/scaler/test/rigs/sim/ec2"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

func startCloud(t *testing.T) *sim.Cloud {
	t.Helper()
	cloud, err := sim.Start(sim.Options{Queue: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cloud.Close)
	return cloud
}

func TestSuite(t *testing.T) {
	t.Parallel()
	for name, awkward := range map[string]bool{"prompt": false, "awkward": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			providertest.Run(t, func(t *testing.T) providertest.Harness {
				cloud := startCloud(t)
				cloud.SetPageSize(4)
				cloud.SetBootTime(10 * time.Millisecond)
				if awkward {
					cloud.SetQuirks(sim.Quirks{SoldOutRepeatLaunches: true, SoldOutIs500: true, RepeatTellsOfTermination: true})
					cloud.SetListLag(15 * time.Millisecond)
					cloud.SetDeleteTime(10 * time.Millisecond)
				}
				return simkit.Harness(cloud, ec2.Driver(), 20*time.Millisecond)
			})
		})
	}
}
