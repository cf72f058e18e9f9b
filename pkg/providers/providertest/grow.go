package providertest

import (
	"context"
	"slices"

	"github.com/scaler/scaler/pkg/providers"
)

func emptyGroup(s *session) {
	s.expect(s.a, nil)
	s.expect(s.b, nil)
}

func growTwice(s *session) {
	s.grow(s.a, 2)
	s.grow(s.a, 1)
}

func uniqueStableIDs(s *session) {
	s.grow(s.a, 3)
	s.grow(s.b, 2)
	first := slices.Concat(s.settle(s.a, 3), s.settle(s.b, 2))
	for i, node := range first {
		for _, other := range first[:i] {
			if node.ID == other.ID || node.ProviderID != "" && node.ProviderID == other.ProviderID {
				s.t.Fatalf("two nodes share an id or a provider id: %+v and %+v", node, other)
			}
		}
	}
	s.provider = s.open()
	for i, node := range s.settle(s.a, 3) {
		if was := first[i]; node.ID != was.ID || node.Name != was.Name || node.ProviderID != was.ProviderID {
			s.t.Fatalf("a second provider sees %+v as %+v", was, node)
		}
	}
	gone := first[0].ID
	s.remove(s.a, gone)
	s.settle(s.a, 2)
	if slices.Contains(s.grow(s.a, 1), gone) {
		s.t.Fatalf("a new node has the id of a removed one: %s", gone)
	}
}

func repeatedGrow(s *session) {
	step := newStep(0, 3)
	var receipts []providers.GrowReceipt
	send := func(p providers.Provider) {
		receipt, err := s.sendGrow(p, s.a, step)
		s.must("Grow", err)
		receipts, step.Resend = append(receipts, receipt), true
	}
	send(s.provider)
	send(s.provider)
	send(s.open())
	made := ids(s.settle(s.a, 3))

	// A late repeat, after the group has moved on.
	all := s.grow(s.a, 1)
	send(s.open())
	s.expect(s.a, all)
	for _, receipt := range receipts {
		s.checkReceipt(receipt, made)
	}
}

// racingSends is a frozen worker that wakes while its successor sends the same step.
func racingSends(s *session) {
	var sends []func() error
	step := newStep(0, 3)
	for _, p := range []providers.Provider{s.provider, s.open(), s.open(), s.open()} {
		sent := step
		sends = append(sends, func() error {
			_, err := s.sendGrow(p, s.a, sent)
			return err
		})
		step.Resend = true
	}
	s.together(sends...)
	s.settle(s.a, 3)
}

func concurrentCalls(s *session) {
	steps := 3
	if s.counts() {
		steps = 1 // a worker has one unanswered step at a time on such a group
	}
	var grows, removes, lists []func() error
	for _, group := range s.Groups {
		for i := range steps {
			grows = append(grows, func() error {
				_, err := s.sendGrow(s.provider, group, newStep(3*i, 3))
				return err
			})
		}
		lists = append(lists, func() error {
			return s.eventually(func(ctx context.Context) error {
				_, err := s.observe(ctx, s.provider, group)
				return err
			})
		})
	}
	s.together(slices.Concat(grows, lists)...)
	var kept [2][]string
	for i, group := range s.Groups {
		all := ids(s.settle(group, 3*steps))
		kept[i] = all[steps:]
		for _, id := range all[:steps] {
			removes = append(removes, func() error {
				return s.sendRemove(s.provider, group, providers.RemoveStep{Key: newKey(), IDs: []string{id}})
			})
		}
	}
	s.together(slices.Concat(removes, lists)...)
	s.expect(s.a, kept[0])
	s.expect(s.b, kept[1])
}

func isolatedGroups(s *session) {
	inA := s.grow(s.a, 2)
	s.expect(s.b, nil)
	inB := s.grow(s.b, 3)
	s.expect(s.a, inA)
	s.remove(s.a, inA...)
	s.expect(s.a, nil)
	s.expect(s.b, inB)
}

func moreThanAPage(s *session) {
	all := s.grow(s.a, s.PageSize+3)
	s.remove(s.a, all[1:]...)
	s.expect(s.a, all[:1])
}

// growNeverLowers sends a step whose Total is stale, as after somebody else has added nodes.
func growNeverLowers(s *session) {
	before := s.grow(s.a, 3)
	_, err := s.sendGrow(s.provider, s.a, newStep(1, 1))
	s.must("Grow", err)
	size := 4
	if s.counts() {
		size = 3
	}
	if lost := without(before, ids(s.settle(s.a, size))); len(lost) > 0 {
		s.t.Fatalf("Grow cost the nodes %v", lost)
	}
}
