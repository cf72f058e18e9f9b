package steps

import (
	"slices"

	"github.com/scaler/scaler/internal/base/nodetoken"
)

// Issue makes the tokens for one send of a grow step, and notes their digests, which are saved before it. A worker
// makes the same tokens each time and the next worker others, so a machine may have any of its slot's.
func (s *Step) Issue(seed *nodetoken.Seed, group string) (tokens []string) {
	digests := make([][]string, s.Count)
	copy(digests, s.Tokens)
	for slot := range digests {
		tokens = append(tokens, seed.Token(group, s.Key, slot))
		if digest := nodetoken.Digest(nodetoken.Proof(tokens[slot])); !slices.Contains(digests[slot], digest) {
			digests[slot] = append(slices.Clip(digests[slot]), digest)
		}
	}
	s.Tokens = digests
	return tokens
}

// TakeTokens hands a slot's digests to its node. A second machine in the same slot gets none.
func (s *Step) TakeTokens(slot int) (digests []string) {
	if slot >= 0 && slot < len(s.Tokens) {
		digests, s.Tokens[slot] = s.Tokens[slot], nil
	}
	return digests
}
