// Command simclouds runs the clouds of docs/guides/spot.md on loopback: an EC2 that is short of stock, and a Hetzner.
// It prints their accounts as YAML. SIGUSR1 has EC2 take its oldest Spot instance back.
package main

import (
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/scaler/scaler/test/rigs/sim/ec2"
	"github.com/scaler/scaler/test/rigs/sim/hcloud"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

const (
	spotStock, onDemandStock = 3, 2
	// notice is as long as EC2's.
	notice = 2 * time.Minute
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "simclouds:", err)
		os.Exit(1)
	}
}

func run() error {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGUSR1, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	amazon, err := ec2.Start(ec2.Options{Queue: true})
	if err != nil {
		return err
	}
	defer amazon.Close()
	hetzner, err := hcloud.Start()
	if err != nil {
		return err
	}
	defer hetzner.Close()
	amazon.SetOfferingStock(ec2.Offering{Market: ec2.Spot}, spotStock)
	amazon.SetOfferingStock(ec2.Offering{Market: ec2.OnDemand}, onDemandStock)
	fmt.Printf("accounts:\n  amazon: %s\n  hetzner: %s\n", simkit.AccountYAML(amazon, "settleTime: 1s"), simkit.AccountYAML(hetzner, "settleTime: 1s"))

	for <-signals == syscall.SIGUSR1 {
		instances := amazon.Instances()
		if i := slices.IndexFunc(instances, func(i ec2.Instance) bool { return i.Market == ec2.Spot }); i >= 0 {
			amazon.Interrupt(instances[i].ID, notice)
		} else {
			fmt.Fprintln(os.Stderr, "simclouds: there is no Spot instance to take back")
		}
	}
	return nil
}
