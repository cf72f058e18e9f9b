package events

import (
	"math/bits"
	"strings"
)

// fields is a set of a request's keys.
type fields uint32

// The keys, in the order of fieldNames.
const (
	fieldID fields = 1 << iota
	fieldSource
	fieldAction
	fieldSize
	fieldCount
	fieldNodes
	fieldName
	fieldTTL
	fieldUntil
	fieldRequest
	fieldDirection
	fieldReason
	fieldTimeout
	fieldDeadline
	fieldClamp
	fieldAtomic
	fieldDryRun
	fieldForce
	fieldOwner
	fieldPartial
	fieldLabels
	fieldPool

	commonFields = fieldID | fieldSource | fieldAction | fieldReason | fieldTimeout | fieldDeadline |
		fieldClamp | fieldAtomic | fieldDryRun | fieldForce
)

var fieldNames = []string{
	"id", "source", "action", "size", "count", "nodes", "name", "ttl", "until", "request", "direction",
	"reason", "timeout", "deadline", "clamp", "atomic", "dryRun", "force", "owner", "partial", "labels", "pool",
}

// shape is what an action takes besides commonFields: all of required, one of either, and any of optional.
type shape struct{ required, either, optional fields }

var shapes = map[Action]shape{
	Set:       {required: fieldSize},
	Add:       {required: fieldCount},
	Remove:    {either: fieldCount | fieldNodes},
	Claim:     {required: fieldName | fieldCount, optional: fieldTTL | fieldUntil | fieldOwner | fieldPartial | fieldLabels | fieldPool},
	Release:   {required: fieldName, optional: fieldNodes | fieldOwner | fieldPool},
	Protect:   {required: fieldNodes, optional: fieldTTL},
	Unprotect: {required: fieldNodes, optional: fieldTTL | fieldOwner},
	Replace:   {optional: fieldNodes},
	Cancel:    {required: fieldRequest, optional: fieldOwner},
	Pause:     {optional: fieldDirection | fieldTTL},
	Resume:    {optional: fieldDirection | fieldTTL},
	Forget:    {},
}

var exclusivePairs = []fields{
	fieldCount | fieldNodes, fieldTTL | fieldUntil, fieldTimeout | fieldDeadline, fieldAtomic | fieldPartial, fieldClamp | fieldPartial,
}

func (s shape) own() fields { return s.required | s.either | s.optional }

// fieldNamed returns the field that key names in any letter case, or none.
func fieldNamed(key string) fields {
	for i, name := range fieldNames {
		if len(key) == len(name) && strings.EqualFold(key, name) {
			return 1 << i
		}
	}
	return 0
}

// name is the key of the first field in f.
func (f fields) name() string { return fieldNames[bits.TrailingZeros32(uint32(f))] }

// join lists the keys of f in quotes.
func (f fields) join(separator string) string {
	var names []string
	for ; f != 0; f &= f - 1 {
		names = append(names, quote(f.name()))
	}
	return strings.Join(names, separator)
}

func (f fields) when(condition bool) fields {
	if condition {
		return f
	}
	return 0
}

// filled returns the fields that are not zero.
func (r *Request) filled() fields {
	return fieldID.when(r.ID != "") | fieldSource.when(r.Source != "") | fieldAction.when(r.Action != "") |
		fieldSize.when(r.Size != 0) | fieldCount.when(r.Count != 0) | fieldNodes.when(len(r.Nodes) > 0) |
		fieldName.when(r.Name != "") | fieldTTL.when(r.TTL != 0) | fieldUntil.when(!r.Until.IsZero()) |
		fieldRequest.when(r.Request != "") | fieldDirection.when(r.Direction != "") | fieldReason.when(r.Reason != "") |
		fieldTimeout.when(r.Timeout != 0) | fieldDeadline.when(!r.Deadline.IsZero()) |
		fieldClamp.when(r.Clamp) | fieldAtomic.when(r.Atomic) | fieldDryRun.when(r.DryRun) | fieldForce.when(r.Force) |
		fieldOwner.when(r.Owner != "") | fieldPartial.when(r.Partial) | fieldLabels.when(len(r.Labels) > 0) |
		fieldPool.when(r.Pool != "")
}

// written returns the fields that go on the wire: those that are not zero, and the size or count that the action needs.
func (r *Request) written() fields {
	s := shapes[r.Action]
	needed := s.required | s.either.when(len(r.Nodes) == 0)
	return r.filled() | needed&(fieldSize|fieldCount)
}
