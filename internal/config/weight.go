package config

import "go.yaml.in/yaml/v3"

const (
	// MaxFileMiB is the largest file that [Parse] reads.
	MaxFileMiB   = 32
	maxFileBytes = MaxFileMiB << 20
	// maxEntries bounds the YAML library's tree, which takes some hundred bytes for each.
	maxEntries = 1_000_000

	// With all that it shares written out, a file may weigh maxWeight, and its aliases may make it maxGrowth times
	// what it is. A node weighs one, and one more for each bytesPerWeight of its text.
	maxWeight      = 5_000_000
	maxGrowth      = 1000
	bytesPerWeight = 64
	// sourcesDiscount divides the weight of inherited sources, which a group only hashes.
	sourcesDiscount = 64
)

func ownWeight(n *yaml.Node) int { return 1 + len(n.Value)/bytesPerWeight }

func writtenWeight(n *yaml.Node) int {
	weight := ownWeight(n)
	for _, child := range n.Content {
		weight += writtenWeight(child)
	}
	return weight
}

// fullWeight follows aliases, so it is only for a document that has passed [aliasScale]. Nothing weighs nothing.
func fullWeight(n *yaml.Node) int {
	if n == nil {
		return 0
	}
	n = resolve(n)
	weight := ownWeight(n)
	for _, child := range n.Content {
		weight += fullWeight(child)
	}
	return weight
}

// aliasScale weighs a document as if its aliases were written out, in one pass over what is written.
type aliasScale struct {
	total, limit int
	anchored     map[*yaml.Node]int // the weight of each anchored node that has ended
}

func (s *aliasScale) weigh(n *yaml.Node) *Fault {
	before := s.total
	s.total += ownWeight(n)
	if n.Kind == yaml.AliasNode {
		weight, ended := s.anchored[n.Alias]
		if !ended {
			return &Fault{Line: n.Line, Message: "an alias stands inside its own anchor"}
		}
		s.total += weight
	}
	if s.total > s.limit {
		return &Fault{Line: n.Line, Message: "the file is too large once its aliases are written out; put shared settings in defaults"}
	}
	for _, child := range n.Content {
		if fault := s.weigh(child); fault != nil {
			return fault
		}
	}
	if n.Anchor != "" {
		s.anchored[n] = s.total - before
	}
	return nil
}

// defaultsWeight is what each group inherits.
func (p *parser) defaultsWeight(defaults value) int {
	sources := fullWeight(p.writtenDefaults["defaults.sources"].node)
	return fullWeight(defaults.node) - sources + sources/sourcesDiscount
}

// inherit counts the copies of something that each entry of v is laid over. Once the file has too many, it reports
// that and returns false, before the work is done.
func (v value) inherit(what string, weight, copies int) bool {
	fitted := v.inherited <= maxWeight
	if v.inherited += weight * copies; fitted && v.inherited > maxWeight {
		v.fault("the file is too large with %s written out in each of these %d; share less, or split the file between workers", what, copies)
	}
	return v.inherited <= maxWeight
}
