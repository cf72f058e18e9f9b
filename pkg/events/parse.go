package events

import (
	"cmp"
	"errors"
	"slices"
	"strings"
)

// UnmarshalJSON reads and validates a request in plain JSON. It accepts a byte-order mark, any letter case in keys,
// actions and directions, and whole numbers written "3" or 3.0; null is absent. With an error, r holds what
// could be read.
func (r *Request) UnmarshalJSON(data []byte) error {
	if string(data) == jsonNull {
		return nil
	}
	if len(data) > MaxRequestBytes {
		return errTooBig
	}
	var err error
	*r, err = parseRequest(string(data))
	return err
}

// ParseLine reads one line of a file of requests: a request in plain JSON that also has "group".
// With an error it returns what could be read.
func ParseLine(line []byte) (group string, r Request, err error) {
	var buffer [usualMembers]member
	members, err := splitObject(string(line), buffer[:0])
	first := firstError{err}
	seen := false
	members = slices.DeleteFunc(members, func(m member) bool {
		if !strings.EqualFold(m.key, "group") {
			return false
		}
		if seen {
			first.noteIn("group", errRepeated)
		} else if m.value != jsonNull {
			group, err = readName(m.value)
			first.noteIn("group", err)
		}
		seen = true
		return true
	})
	r, err = readRequest(members, "group")
	first.note(err)
	if group == "" {
		first.note(errors.New(`"group" is missing`))
	}
	return group, r, cmp.Or(first.err, ValidateGroup(group), r.Validate())
}

func parseRequest(text string) (Request, error) {
	var buffer [usualMembers]member
	members, syntaxErr := splitObject(text, buffer[:0])
	r, err := readRequest(members)
	return r, cmp.Or(syntaxErr, err)
}

// readRequest reads every member, also after a fault, so that an invalid request keeps its identity.
// otherKeys are those that the caller has taken out; they can be suggested for a misspelt one.
func readRequest(members []member, otherKeys ...string) (Request, error) {
	var (
		r           Request
		first       firstError
		seen, given fields
	)
	for _, m := range members {
		field := fieldNamed(m.key)
		switch {
		case field == 0:
			if first.err == nil {
				first.note(unknownWord("key", m.key, slices.Concat(otherKeys, fieldNames)))
			}
		case seen&field != 0:
			first.noteIn(field.name(), errRepeated)
		case m.value != jsonNull:
			first.noteIn(field.name(), r.read(field, m.value))
			given |= field
		}
		seen |= field
	}
	if first.err != nil {
		return r, first.err
	}
	// An empty string is absent too. A zero size or count is not.
	return r, r.check(r.filled() | given&(fieldSize|fieldCount))
}

func (r *Request) read(field fields, value string) (err error) {
	var word string
	switch field {
	case fieldID:
		r.ID, err = readName(value)
	case fieldSource:
		r.Source, err = readName(value)
	case fieldAction:
		word, err = readString(value)
		r.Action = Action(strings.ToLower(word))
	case fieldSize:
		r.Size, err = readWhole(value)
	case fieldCount:
		r.Count, err = readWhole(value)
	case fieldNodes:
		if r.Nodes, err = readNames(value); err == nil && len(r.Nodes) == 0 {
			err = errNoNodes
		}
	case fieldName:
		r.Name, err = readName(value)
	case fieldTTL:
		r.TTL, err = readDuration(value)
	case fieldUntil:
		r.Until, err = readTime(value)
	case fieldRequest:
		r.Request, err = readName(value)
	case fieldDirection:
		word, err = readString(value)
		r.Direction = Direction(strings.ToLower(word))
	case fieldReason:
		r.Reason, err = readString(value)
	case fieldTimeout:
		r.Timeout, err = readDuration(value)
	case fieldDeadline:
		r.Deadline, err = readTime(value)
	case fieldClamp:
		r.Clamp, err = readBool(value)
	case fieldAtomic:
		r.Atomic, err = readBool(value)
	case fieldDryRun:
		r.DryRun, err = readBool(value)
	case fieldForce:
		r.Force, err = readBool(value)
	case fieldOwner:
		r.Owner, err = readName(value)
	case fieldPartial:
		r.Partial, err = readBool(value)
	case fieldLabels:
		r.Labels, err = readLabels(value)
	case fieldPool:
		r.Pool, err = readName(value)
	}
	return err
}
