package providertest

import (
	"crypto/rand"
	"slices"
	"strings"

	"github.com/scaler/scaler/pkg/providers"
)

// tokenMark begins each token that the suite makes.
const tokenMark = "suite-node-token."

func newCheckIn(count int) *providers.CheckIn {
	checkIn := &providers.CheckIn{URL: "https://scaler.invalid"}
	for range count {
		checkIn.Tokens = append(checkIn.Tokens, tokenMark+rand.Text())
	}
	return checkIn
}

// ownTokens has two workers send one step, each with tokens of its own.
func ownTokens(s *session) {
	step := newStep(0, 3)
	var sent []*providers.CheckIn
	var named []providers.Node
	if s.LoseReply != nil {
		s.LoseReply()
	}
	for _, p := range []providers.Provider{s.provider, s.open()} {
		step.CheckIn = newCheckIn(step.Count)
		receipt, err := s.sendGrow(p, s.a, step)
		s.must("Grow", err)
		sent, named, step.Resend = append(sent, step.CheckIn), append(named, receipt.Nodes...), true
	}
	s.provider = s.open()
	listed := s.settle(s.a, step.Count)
	all := slices.Concat(listed, named)
	if s.UserData == nil && !slices.ContainsFunc(all, func(n providers.Node) bool { return n.Slot != 0 }) {
		// OwnUserData is older than slots, and a provider from that time must go on passing.
		return
	}
	holders := map[int]string{}
	for _, node := range listed {
		if node.Slot < 0 || node.Slot >= step.Count || holders[node.Slot] != "" {
			s.t.Fatalf("node %s is listed in slot %d, which is taken or not one of the step's %d", node.ID, node.Slot, step.Count)
		}
		holders[node.Slot] = node.ID
	}
	for _, node := range named {
		if holders[node.Slot] != node.ID {
			s.t.Fatalf("a receipt has node %s in slot %d, where lists have %q", node.ID, node.Slot, holders[node.Slot])
		}
	}
	if s.UserData == nil {
		return
	}
	for slot, id := range holders {
		userData, own := s.UserData(s.a, id), 0
		for _, checkIn := range sent {
			own += strings.Count(userData, checkIn.Token(slot))
		}
		if own == 0 || own != strings.Count(userData, tokenMark) {
			s.t.Fatalf("the user data of node %s lacks the token of its slot, %d, or has another's", id, slot)
		}
	}
}
