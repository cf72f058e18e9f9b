package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/scaler/scaler/pkg/providers"
)

// stopLimit keeps a hung stop command from making its node impossible to remove.
const stopLimit = 10 * time.Minute

// Remove implements [providers.Provider].
func (p *provider) Remove(ctx context.Context, group providers.Group, step providers.RemoveStep) (providers.RemoveReceipt, error) {
	f, s, err := p.begin(ctx, group)
	if err != nil {
		return providers.RemoveReceipt{}, err
	}
	if err := needShell("stop", s.Stop); err != nil {
		return providers.RemoveReceipt{}, err
	}
	var receipt providers.RemoveReceipt
	ids := slices.Compact(slices.Sorted(slices.Values(step.IDs)))
	for first := 0; first < len(ids); first += batchSize {
		if first > 0 {
			if err := p.account.Admit(ctx); err != nil {
				return providers.RemoveReceipt{}, err
			}
		}
		batch := ids[first:min(first+batchSize, len(ids))]
		errs := make([]error, len(batch))
		var removals sync.WaitGroup
		for i, id := range batch {
			removals.Go(func() { errs[i] = f.remove(ctx, id, s.Stop) })
		}
		removals.Wait()
		for i, err := range errs {
			if err == nil {
				continue
			}
			if ctx.Err() != nil {
				return providers.RemoveReceipt{}, ctx.Err()
			}
			if receipt.Refused == nil {
				receipt.Refused = map[string]error{}
			}
			receipt.Refused[batch[i]] = classify(err, providers.Transient)
		}
	}
	if err := ignore(syncDir(f.nodes), fs.ErrNotExist); err != nil {
		return providers.RemoveReceipt{}, fmt.Errorf("remove nodes: %w", err)
	}
	return receipt, nil
}

func (f *folder) remove(ctx context.Context, id, stopCommand string) error {
	if !validID(id) {
		return nil
	}
	file, err := f.read(id)
	if err != nil {
		return ignore(err, fs.ErrNotExist)
	}
	if file.HasStart {
		if err := f.startJob(file).end(ctx); err != nil {
			return fmt.Errorf("end the start command: %w", err)
		}
	}
	if stopCommand != "" {
		if err := f.stop(ctx, file, stopCommand); err != nil {
			return err
		}
	}
	return ignore(os.Remove(f.nodePath(id)), fs.ErrNotExist)
}

// stop sees one run of the stop command through: an earlier call's, unless that has failed, or else a new one.
func (f *folder) stop(ctx context.Context, file *nodeFile, command string) error {
	var stop job
	for attempt := 1; ; attempt++ {
		stop = f.stopJob(file, attempt)
		status, err := stop.status()
		if err != nil {
			return err
		}
		if status.phase != ended || status.succeeded() {
			break
		}
	}
	if err := stop.launch(ctx, command); err != nil {
		return fmt.Errorf("run the stop command: %w", err)
	}
	status, err := stop.wait(ctx, stopLimit)
	switch {
	case errors.Is(err, errOverdue):
		if err := stop.end(ctx); err != nil {
			return fmt.Errorf("end the stop command: %w", err)
		}
		return fmt.Errorf("the stop command was ended after %s; its output is in %s", stopLimit, stop.path(logFile))
	case err != nil:
		return err
	case status.phase == unclaimed || status.succeeded(): // launch leaves a job unclaimed only if its node is gone
		return nil
	default:
		return stop.failure(status)
	}
}
