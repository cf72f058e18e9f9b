package main

import (
	"context"
	"fmt"
	"time"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/pkg/providers/ec2"
	ec2sim "github.com/scaler/scaler/test/rigs/sim/ec2"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

const launched = 100

func (b *bench) launch(ctx context.Context) error {
	// CreateFleet's bucket holds 50 calls, and gains 5 a second.
	const floor = (launched - 50) / 5
	throttled := 0
	times, err := b.interleave(on(ctx, b.servers[0], func(r *rig) (float64, error) {
		cloud, err := ec2sim.Start(ec2sim.Options{})
		if err != nil {
			return 0, err
		}
		r.onClose(cloud.Close)
		took, err := r.timeToLaunch(ctx, cloud)
		throttled += cloud.Throttled()
		return took.Seconds(), err
	}))
	if err != nil {
		return err
	}
	fmt.Printf("  %d machines with their own user data in %.1f s, where EC2's limits allow %d s; throttled calls in all rounds: %s\n",
		launched, times[0], floor, goal{0, 0}.judge(float64(throttled)))
	return nil
}

// timeToLaunch runs from a publish until the last machine exists, with the account's default budget.
func (r *rig) timeToLaunch(ctx context.Context, cloud *ec2sim.Cloud) (time.Duration, error) {
	group := groupName(0)
	cloud.SetPublishedLimits()
	// No machine calls this address, or checks in at all.
	config := fmt.Sprintf("accounts: {a: %s}\ngroups: {%s: {max: %d, checkIn: {url: %q}, spec: %s}}\n",
		simkit.AccountYAML(cloud), group, launched, "http://gateway.invalid", simkit.CheckInSpecYAML(cloud, group))
	if err := r.startWorker(ctx, config, 0, ec2.Driver()); err != nil {
		return 0, err
	}
	began := time.Now()
	if _, err := jsapi.Publish(ctx, r.conn, request(group, 1, launched)); err != nil {
		return 0, err
	}
	for ; len(cloud.Inventory(group)) < launched; time.Sleep(100 * time.Millisecond) {
		if err := r.expectNoFailure(ctx); err != nil {
			return 0, err
		}
	}
	log, tokens := cloud.History(group), map[string]bool{}
	for _, id := range log.Made {
		tokens[simkit.CheckInOf(cloud, id).Token] = true
	}
	if len(log.Made) != launched || len(tokens) != launched {
		return 0, fmt.Errorf("%d machines were made, with %d tokens", len(log.Made), len(tokens))
	}
	return log.MadeAt[log.Made[launched-1]].Sub(began), nil
}
