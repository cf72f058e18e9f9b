package kit

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scaler/scaler/pkg/providers"
)

// atOnce is how many machines a step makes or deletes at a time, where each takes a request of its own.
const atOnce = 8

// inParallel calls do with 0 to count-1, and starts no more calls once one has returned false.
// Those under way are left to end, since cutting one short would make its outcome unknown.
func inParallel(count int, do func(i int) (carryOn bool)) {
	var next atomic.Int64
	var running sync.WaitGroup
	for range min(count, atOnce) {
		running.Go(func() {
			for i := int(next.Add(1) - 1); i < count; i = int(next.Add(1) - 1) {
				if !do(i) {
					next.Store(int64(count))
				}
			}
		})
	}
	running.Wait()
}

// CreateEach calls create with 0 to count-1, several at a time, and starts no more once one has failed. Its error
// speaks for all: Unknown if any is, else the one that waiting is least likely to cure.
func CreateEach(count int, create func(i int) error) error {
	errs := make([]error, count)
	inParallel(count, func(i int) bool {
		errs[i] = create(i)
		return errs[i] == nil
	})
	return weightiest(errs)
}

// byWeight orders the kinds by which speaks for a step whose requests ended differently. Unknown is first, because
// every other kind vouches for the receipt. The refusals that waiting does not cure come next.
var byWeight = []providers.Kind{
	providers.Unknown, providers.Auth, providers.Permanent, providers.Quota, providers.OutOfStock,
	providers.Throttled, providers.Busy, providers.Transient,
}

// weightiest returns the error that speaks for all, with the longest wait that any asks for; nil if all are nil.
func weightiest(errs []error) error {
	var chosen *providers.Error
	var wait time.Duration
	for _, err := range errs {
		if err == nil {
			continue
		}
		wait = max(wait, providers.RetryAfter(err))
		if kind := providers.KindOf(err); chosen == nil || slices.Index(byWeight, kind) < slices.Index(byWeight, chosen.Kind) {
			chosen = &providers.Error{Kind: kind, Err: err}
		}
	}
	if chosen == nil {
		return nil
	}
	chosen.RetryAfter = wait
	return chosen
}

// RemoveEach carries out a remove step one machine at a time, with a function that returns nil if its machine is
// gone, going or no member. Definite failures are reported by node, as the others may be going.
func RemoveEach(ids []string, remove func(id string) error) (providers.RemoveReceipt, error) {
	errs, tried := make([]error, len(ids)), make([]bool, len(ids))
	inParallel(len(ids), func(i int) bool {
		errs[i], tried[i] = remove(ids[i]), true
		return !IsKind(errs[i], providers.Throttled, providers.Auth)
	})

	unsettled := slices.DeleteFunc(slices.Clone(errs), func(err error) bool { return !IsKind(err, providers.Unknown, providers.Throttled) })
	if len(unsettled) > 0 {
		return providers.RemoveReceipt{}, weightiest(unsettled)
	}
	// Only a rejected credential leaves machines untried here, and it would be rejected for them too.
	rejected := weightiest(errs)
	refused := map[string]error{}
	for i, id := range ids {
		if !tried[i] {
			refused[id] = rejected
		} else if errs[i] != nil {
			refused[id] = errs[i]
		}
	}
	return providers.RemoveReceipt{Refused: refused}, nil
}
