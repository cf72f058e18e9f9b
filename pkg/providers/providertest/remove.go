package providertest

import (
	"context"
	"errors"

	"github.com/scaler/scaler/pkg/providers"
)

func removeNamed(s *session) {
	// The middle step's nodes are neither the oldest nor the newest, which a cloud left to choose would take.
	oldest := s.grow(s.a, 1)
	middle := without(s.grow(s.a, 2), oldest)
	all := s.grow(s.a, 1)
	s.remove(s.a, middle...)
	s.expect(s.a, without(all, middle))
	s.grow(s.a, 1)
}

func repeatedRemove(s *session) {
	all := s.grow(s.a, 4)
	step := providers.RemoveStep{Key: newKey(), IDs: all[:1]}
	repeat := func() {
		s.must("Remove", s.sendRemove(s.provider, s.a, step))
		s.must("Remove again", s.sendRemove(s.open(), s.a, step))
		s.remove(s.a, step.IDs...)
		s.expect(s.a, all[1:])
	}
	repeat() // while the node is going
	repeat() // once it is gone
	s.remove(s.a, all[0], all[1])
	s.expect(s.a, all[2:])
}

func removeStranger(s *session) {
	all := s.grow(s.a, 3)
	strangers := []string{"no-such-node", "987654321", "00000000-0000-4000-8000-00000000dead"}
	s.remove(s.a, strangers...)
	s.expect(s.a, all)
	s.remove(s.a, append(strangers, all[0])...)
	s.expect(s.a, all[1:])
}

func removeFromOtherGroup(s *session) {
	inA, inB := s.grow(s.a, 2), s.grow(s.b, 2)
	s.remove(s.a, inB[0])
	s.expect(s.a, inA)
	s.expect(s.b, inB)
}

func withdrawKeepsNodes(s *session) {
	running := s.grow(s.a, 3)
	for _, total := range []int{1, 0, 5} {
		s.withdraw(s.a, total)
		s.expect(s.a, running)
	}

	// Machines that are still booting, and perhaps not listed yet, are machines too.
	_, err := s.sendGrow(s.provider, s.a, newStep(3, 2))
	s.must("Grow", err)
	var booting []string
	s.must("Grow", s.eventually(func(context.Context) error {
		if booting = s.inventory(s.a); len(booting) != 5 {
			return errors.New("the back end has not made the step's machines")
		}
		return nil
	}))
	s.withdraw(s.a, 3)
	s.expect(s.a, booting)
}
