package events

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/scaler/scaler/internal/base/suggest"
)

var (
	errLongName  = fmt.Errorf("is longer than the limit of %d bytes", MaxNameBytes)
	errNoNodes   = errors.New("must name at least one node")
	errEmptyNode = errors.New("has an empty name")
	errYear      = errors.New("must lie between the years 0 and 9999")
)

// Validate says why a worker would fail r as invalid, or returns nil. ID and Source may be empty.
func (r Request) Validate() error {
	if err := r.check(r.written()); err != nil {
		return err
	}
	if len(r.canonical()) > MaxRequestBytes {
		return errTooBig
	}
	return nil
}

// check applies every rule but the one on size to a request that was sent with the given fields.
func (r *Request) check(given fields) error {
	if err := checkShape(r.Action, given); err != nil {
		return err
	}
	var first firstError
	first.noteIn("id", checkName(r.ID))
	first.noteIn("source", checkName(r.Source))
	first.noteIn("size", checkNumber(r.Size))
	first.noteIn("count", checkNumber(r.Count))
	first.noteIn("nodes", checkNodes(r.Nodes))
	first.noteIn("name", checkName(r.Name))
	first.noteIn("ttl", checkDuration(r.TTL))
	first.noteIn("until", checkTime(r.Until))
	first.noteIn("request", checkName(r.Request))
	first.noteIn("direction", checkDirection(r.Direction))
	first.noteIn("reason", checkText(r.Reason))
	first.noteIn("timeout", checkDuration(r.Timeout))
	first.noteIn("deadline", checkTime(r.Deadline))
	first.noteIn("owner", checkName(r.Owner))
	first.noteIn("labels", checkLabels(r.Labels))
	first.noteIn("pool", checkPool(r.Pool))
	// Without nodes these two act on the whole group or claim, which a list that came out empty does not ask for.
	if r.Nodes != nil && len(r.Nodes) == 0 && (r.Action == Replace || r.Action == Release) {
		first.noteIn("nodes", errNoNodes)
	}
	return first.err
}

func checkShape(action Action, given fields) error {
	s, known := shapes[action]
	if !known {
		return unknownAction(action)
	}
	if stray := given &^ (commonFields | s.own()); stray != 0 {
		return fmt.Errorf("%s does not belong to the action %q, which takes %s", quote(stray.name()), action, s.own().join(", "))
	}
	if missing := s.required &^ given; missing != 0 {
		return fmt.Errorf("the action %q needs %s", action, missing.join(" and "))
	}
	if s.either != 0 && given&s.either == 0 {
		return fmt.Errorf("the action %q needs %s", action, s.either.join(" or "))
	}
	for _, pair := range exclusivePairs {
		if given&pair == pair {
			return fmt.Errorf("give %s, not both", pair.join(" or "))
		}
	}
	return nil
}

func unknownAction(action Action) error {
	var names []string
	for _, known := range Actions() {
		names = append(names, string(known))
	}
	if action == "" {
		return fmt.Errorf(`"action" is missing; use one of %s`, strings.Join(names, ", "))
	}
	return unknownWord("action", string(action), names)
}

func unknownWord(kind, word string, known []string) error {
	if nearest, ok := suggest.Nearest(word, known); ok {
		return fmt.Errorf("unknown %s %s; did you mean %q?", kind, quote(word), nearest)
	}
	return fmt.Errorf("unknown %s %s; use one of %s", kind, quote(word), strings.Join(known, ", "))
}

func checkName(name string) error {
	if len(name) > MaxNameBytes {
		return errLongName
	}
	return checkText(name)
}

func checkPool(name string) error {
	if name != "" && !isGroupName(name) {
		return errors.New("must be " + groupRule)
	}
	return nil
}

func checkText(text string) error {
	if !utf8.ValidString(text) {
		return errNotUTF8
	}
	return nil
}

func checkNumber(n int) error {
	switch {
	case n < 0:
		return errNegative
	case n > maxNumber:
		return errHuge
	}
	return nil
}

func checkNodes(nodes []string) error {
	switch {
	case len(nodes) > MaxNamedNodes:
		return errManyNodes
	case slices.Contains(nodes, ""):
		return errEmptyNode
	case slices.ContainsFunc(nodes, func(name string) bool { return !utf8.ValidString(name) }):
		return errNotUTF8
	}
	return nil
}

func checkDuration(d time.Duration) error {
	if d < 0 {
		return errNotPositive
	}
	return nil
}

func checkTime(t time.Time) error {
	if year := t.UTC().Year(); year < 0 || year > 9999 {
		return errYear
	}
	return nil
}

func checkDirection(d Direction) error {
	if d != "" && d != Up && d != Down {
		return fmt.Errorf("must be %q or %q, not %s", Up, Down, quote(string(d)))
	}
	return nil
}
