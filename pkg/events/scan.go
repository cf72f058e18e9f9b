package events

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

const (
	byteOrderMark = "\xef\xbb\xbf"
	maxDepth      = 32
	// maxMembers is more than fit in MaxRequestBytes, so it only bounds the work spent on an oversized message.
	maxMembers = MaxRequestBytes / 4
	// usualMembers is how many members a caller keeps on its stack.
	usualMembers = 16
)

var (
	errEmpty   = errors.New("the request is empty")
	errCutOff  = errors.New("the JSON is cut off before its end")
	errTooDeep = fmt.Errorf("the JSON is nested more than %d levels deep", maxDepth)
	errTooBig  = fmt.Errorf("the request is larger than the limit of %d KiB", MaxRequestBytes>>10)
)

// member is one key of a JSON object, and its value as written.
type member struct{ key, value string }

// scanner finds where JSON values start and end. Whoever reads a value checks its inside.
//
// encoding/json cannot do this job: it gives nothing of a broken document, while a broken request must be answered
// under its id, and it hides repeated keys and invalid UTF-8.
type scanner struct {
	text    string
	at      int
	tooDeep bool
}

// splitObject appends the members of the JSON object in text. With an error come all members that could be found.
func splitObject(text string, members []member) ([]member, error) {
	s := scanner{text: text}
	if strings.HasPrefix(text, byteOrderMark) {
		s.at = len(byteOrderMark)
	}
	if s.atEnd() {
		return members, errEmpty
	}
	if !s.take('{') {
		return members, fmt.Errorf("the request must be a JSON object, but starts with %s", quote(text[s.at:]))
	}
	members, err := s.members(members)
	if s.tooDeep {
		return members, errTooDeep
	}
	if err == nil && !s.atEnd() {
		err = fmt.Errorf("trailing data after the JSON object: %s", quote(text[s.at:]))
	}
	return members, err
}

func (s *scanner) members(members []member) ([]member, error) {
	if s.take('}') {
		return members, nil
	}
	for len(members) < maxMembers {
		if s.atEnd() || s.text[s.at] != '"' {
			return members, s.expected("a key in double quotes")
		}
		written, err := s.value()
		if err != nil {
			return members, err
		}
		key, err := readString(written)
		if err != nil {
			return members, fmt.Errorf("a key %w", err)
		}
		if !s.take(':') {
			return members, s.expected("':'")
		}
		value, err := s.value()
		// The start of an object may hold an id. The start of a string or number may be somebody else's id.
		if err == nil || strings.HasPrefix(value, "{") {
			members = append(members, member{key, value})
		}
		switch {
		case err != nil:
			return members, err
		case s.take('}'):
			return members, nil
		case !s.take(','):
			return members, s.expected("',' or '}'")
		}
	}
	return members, errTooBig
}

// value passes over one value inside an object or array and returns it as written, or as much as there is of it.
func (s *scanner) value() (string, error) {
	if s.atEnd() {
		return "", errCutOff
	}
	start := s.at
	var whole bool
	switch s.text[s.at] {
	case '"':
		whole = s.skipString()
	case '{', '[':
		whole = s.skipNested()
	case ',', '}', ']':
		return "", s.expected("a value")
	default:
		whole = s.skipLiteral()
	}
	if !whole {
		return s.text[start:], errCutOff
	}
	return s.text[start:s.at], nil
}

func (s *scanner) skipString() bool {
	for i := s.at + 1; i < len(s.text); i++ {
		switch s.text[i] {
		case '\\':
			i++
		case '"':
			s.at = i + 1
			return true
		}
	}
	return false
}

func (s *scanner) skipNested() bool {
	for depth := 0; s.at < len(s.text); {
		switch s.text[s.at] {
		case '"':
			if !s.skipString() {
				return false
			}
			continue
		case '{', '[':
			depth++
			s.tooDeep = s.tooDeep || depth >= maxDepth
		case '}', ']':
			depth--
		}
		s.at++
		if depth == 0 {
			return true
		}
	}
	return false
}

func (s *scanner) skipLiteral() bool {
	for ; s.at < len(s.text); s.at++ {
		if c := s.text[s.at]; c == ',' || c == '}' || c == ']' || isSpace(c) {
			return true
		}
	}
	return false
}

// atEnd passes over white space and reports whether nothing follows.
func (s *scanner) atEnd() bool {
	for s.at < len(s.text) && isSpace(s.text[s.at]) {
		s.at++
	}
	return s.at == len(s.text)
}

// take passes over c if it comes next.
func (s *scanner) take(c byte) bool {
	if s.atEnd() || s.text[s.at] != c {
		return false
	}
	s.at++
	return true
}

func (s *scanner) expected(what string) error {
	if s.atEnd() {
		return errCutOff
	}
	return fmt.Errorf("malformed JSON: expected %s at byte %d, found %s", what, s.at+1, quote(s.text[s.at:]))
}

func isSpace(c byte) bool {
	return c == ' ' || c == '\n' || c == '\r' || c == '\t'
}

// firstError keeps the first error that it is given, so that reading can go on after one.
type firstError struct{ err error }

func (f *firstError) note(err error) { f.err = cmp.Or(f.err, err) }

// noteIn notes an error that completes a sentence about key.
func (f *firstError) noteIn(key string, err error) {
	if err != nil && f.err == nil {
		f.err = fmt.Errorf("%s %w", quote(key), err)
	}
}
