package providertest

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/cenkalti/backoff/v4"

	"github.com/scaler/scaler/pkg/providers"
)

// tryEach makes each kind of call once on a group that has these nodes, and returns the errors by method.
func (s *session) tryEach(ctx context.Context, have []string) map[string]error {
	errs := map[string]error{}
	_, errs["Observe"] = s.provider.Observe(ctx, s.a, nil)
	step := newStep(len(have), 1)
	if s.can().OwnUserData {
		step.CheckIn = newCheckIn(step.Count)
	}
	_, errs["Grow"] = s.provider.Grow(ctx, s.a, step)
	receipt, err := s.provider.Remove(ctx, s.a, providers.RemoveStep{Key: newKey(), IDs: have[:1]})
	if errs["Remove"] = err; err == nil {
		errs["Remove"] = receipt.Refused[have[0]]
	}
	if s.counts() {
		errs["Withdraw"] = s.provider.(providers.Withdrawer).Withdraw(ctx, s.a, providers.WithdrawStep{Key: newKey(), Total: len(have)})
	}
	return errs
}

// expectNothingSent checks calls that must fail before they reach the cloud, and must not fail any request.
func (s *session) expectNothingSent(ctx context.Context, have []string) {
	s.t.Helper()
	before := s.requests()
	errs := s.tryEach(ctx, have)
	for _, method := range slices.Sorted(maps.Keys(errs)) {
		switch kind := providers.KindOf(s.screen(errs[method])); kind {
		case "":
			s.t.Fatalf("%s went ahead", method)
		case providers.OutOfStock, providers.Quota, providers.Auth, providers.Permanent:
			s.t.Fatalf("%s failed with kind %s, though the cloud has refused nothing: %v", method, kind, errs[method])
		default:
		}
	}
	if sent := s.requests() - before; sent != 0 {
		s.t.Fatalf("%d requests were sent", sent)
	}
}

func cancelledContext(s *session) {
	have := s.grow(s.a, 2)
	ctx, cancel := context.WithCancel(s.t.Context())
	cancel()
	s.expectNothingSent(ctx, have)
	s.expect(s.a, have)
}

func admissionRefused(s *session) {
	have := s.grow(s.a, 2)
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	s.gateShut.Store(true)
	s.expectNothingSent(ctx, have)
	s.gateShut.Store(false)
	s.expect(s.a, have)
}

func soldOut(left int) func(*session) {
	return func(s *session) {
		const wanted = 5
		group := s.SetStock(s.a, left)
		receipt, err := s.sendGrow(s.provider, group, newStep(0, wanted))
		delivered := left
		switch {
		case err == nil && (s.counts() || receipt.Ref != ""):
			s.awaitShortfall(group, wanted, left)
		case providers.KindOf(err) != providers.OutOfStock:
			s.t.Fatalf("Grow past the stock returned %v (kind %q), want kind %s", err, providers.KindOf(err), providers.OutOfStock)
		default:
			if s.counts() {
				delivered = len(receipt.Nodes) // such a cloud may refuse a step as a whole
			}
			if named, made := ids(receipt.Nodes), s.inventory(group); !slices.Equal(named, made) {
				s.t.Fatalf("the receipt of a sold-out step names %v, but it made %v", named, made)
			}
		}
		if s.counts() {
			s.withdraw(group, delivered)
		}
		have := ids(s.settle(group, delivered))

		// Nothing trickles in when there is stock again, and a new step gets it.
		group = s.SetStock(group, wanted)
		s.expect(group, have)
		s.grow(group, 1)
	}
}

// awaitShortfall waits until Observe owns up to an accepted step that the cloud cannot carry out in full.
func (s *session) awaitShortfall(group providers.Group, wanted, left int) {
	s.t.Helper()
	s.must("a sold-out step", s.eventually(func(ctx context.Context) error {
		seen, err := s.observe(ctx, s.provider, group)
		if err != nil {
			return err
		}
		for _, ending := range seen.Ended {
			if kind := providers.KindOf(ending.Err); kind != providers.OutOfStock || ending.Made != 0 && ending.Made != left {
				return backoff.Permanent(fmt.Errorf("it ended with %d made and kind %q, want %d and kind %s",
					ending.Made, kind, left, providers.OutOfStock))
			}
		}
		if len(seen.Nodes) != left || len(seen.Ended) == 0 && seen.Undelivered != wanted-left {
			return fmt.Errorf("it shows %d nodes, %d undelivered and %d endings, with stock for %d of %d",
				len(seen.Nodes), seen.Undelivered, len(seen.Ended), left, wanted)
		}
		return nil
	}))
}

func lostReply(s *session) {
	s.LoseReply()
	all := s.grow(s.a, 3)
	s.LoseReply()
	s.remove(s.a, all[0])
	s.expect(s.a, all[1:])
}

func brokenCredential(s *session) {
	have := s.grow(s.a, 2)
	s.BreakCredential()
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	for method, err := range s.tryEach(ctx, have) {
		if kind := providers.KindOf(s.screen(err)); kind != providers.Auth {
			s.t.Errorf("%s returned %v (kind %q), want kind %s", method, err, kind, providers.Auth)
		}
	}
	if now := s.inventory(s.a); !slices.Equal(now, have) {
		s.t.Fatalf("the group changed from %v to %v", have, now)
	}
}

func brokenPage(s *session) {
	all := s.grow(s.a, s.PageSize+3)
	s.BreakPage()
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	if seen, err := s.provider.Observe(ctx, s.a, nil); s.screen(err) == nil {
		s.t.Fatalf("Observe returned %d of %d nodes and no error, though a page failed", len(seen.Nodes), len(all))
	}
}
