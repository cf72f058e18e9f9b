package connector

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
)

// leastGap bounds how often prompts have the demand read.
const leastGap = 100 * time.Millisecond

// keeper keeps the claim at the size of the demand.
type keeper struct {
	*Connector
	level
	reading, sending trouble
	// results has that of the last request, and stopWaiting ends the wait for it.
	results     chan events.Result
	stopWaiting context.CancelFunc
	// stopListening is set while a Listener runs.
	stopListening func()
}

func (c *Connector) keepClaim(ctx context.Context) {
	k := &keeper{
		Connector: c, level: level{shrinkDelay: c.ShrinkDelay}, stopWaiting: func() {},
		reading: trouble{log: c.log, what: "read the demand"}, sending: trouble{log: c.log, what: "size the claim"},
	}
	defer k.listen(ctx, false)
	for {
		began := time.Now()
		k.sending.note(ctx, k.adjust(ctx))
		// However slow the reads are, the CI system gets as much rest.
		if !Sleep(ctx, max(leastGap, min(time.Since(began), c.Poll))) {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-c.prompts:
		case <-time.After(c.Poll - time.Since(began)):
		case result := <-k.results:
			k.heed(result)
		}
	}
}

func (k *keeper) adjust(ctx context.Context) error {
	// The claim is read first. A runner says done after its job has ended, so no job is counted whose machine was not.
	status, err := k.status.Get(ctx)
	if k.listen(ctx, err == nil); err != nil {
		return aboutGroup(k.Group, err)
	}
	claim, _ := k.held(status)
	demand := k.demand(ctx)
	k.surplus.Store(demand != unknown && demand < claim.Count)
	size, due := k.next(time.Now(), demand, claim)
	if !due {
		return nil
	}
	bounded, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if size != claim.Count {
		if err := k.checkGroups(bounded, status); err != nil {
			return err
		}
	}
	request := events.Request{Action: events.Claim, Source: k.Name, Name: claimName, Count: size, TTL: claimTTL, Clamp: true}
	if size == 0 {
		request = events.Request{Action: events.Release, Source: k.Name, Name: claimName}
	}
	receipt, err := k.scaler.Publish(bounded, k.Group, request)
	if err == nil {
		k.log.Debug().Int("had", claim.Count).Int("count", size).Str("id", receipt.ID).Msg("sized the claim")
		k.await(ctx, receipt)
	}
	return err
}

// listen has a Listener run or not. One that cannot reach scaler must not keep another gateway standing by.
func (k *keeper) listen(ctx context.Context, on bool) {
	switch listener, is := k.system.(Listener); {
	case is && on && k.stopListening == nil:
		ctx, cancel := context.WithCancel(ctx)
		var running sync.WaitGroup
		running.Go(func() { listener.Listen(ctx, k.Prompt) })
		k.stopListening = func() { cancel(); running.Wait() }
	case !on && k.stopListening != nil:
		k.stopListening()
		k.stopListening = nil
	}
}

func (k *keeper) demand(ctx context.Context) int {
	bounded, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	jobs, err := k.system.Demand(bounded)
	if errors.Is(err, ErrStandby) {
		return unknown
	}
	if err == nil && jobs < 0 {
		err = fmt.Errorf("the CI system counts %d jobs", jobs)
	}
	if k.reading.note(ctx, err); err != nil {
		// No runner gets a job from a CI system that is away.
		k.idle.restart()
		return unknown
	}
	return min(jobs, k.Max)
}

func (k *keeper) await(ctx context.Context, receipt client.Receipt) {
	k.stopWaiting()
	ctx, k.stopWaiting = context.WithCancel(ctx)
	results := make(chan events.Result, 1)
	k.results = results
	go func() {
		if result, err := k.scaler.Wait(ctx, receipt); err == nil {
			results <- result
		}
	}()
}

func (k *keeper) heed(result events.Result) {
	switch {
	case result.Outcome == events.Completed && result.AddedCount > 0:
		k.startAfresh()
	case result.Outcome == events.Failed && result.Reason != events.Superseded:
		k.log.Warn().Str("id", result.ID).Str("reason", string(result.Reason)).Msg("the claim did not get its machines: " + result.Message)
	}
}
