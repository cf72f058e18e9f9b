package hetzner_test

import (
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/providers/hetzner"
	"github.com/scaler/scaler/pkg/providers/providertest"
	"github.com/scaler/scaler/test/rigs/sim/hcloud"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

func startCloud(t *testing.T) *hcloud.Cloud {
	t.Helper()
	cloud, err := hcloud.Start()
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
					cloud.SetQuirks(hcloud.Quirks{StockFirst: true, LockedWhileCreated: true, NoTotals: true})
					cloud.SetListLag(15 * time.Millisecond)
					cloud.SetDeleteTime(10 * time.Millisecond)
				}
				return simkit.Harness(cloud, hetzner.Driver(), 20*time.Millisecond)
			})
		})
	}
}
