// Package suggest finds what a mistyped word was meant to be.
package suggest

import (
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the known word that is closest to word, whatever the letter case, or the first of several
// that are as close. ok is false when none is close enough for word to be a typo of it.
func Nearest(word string, known []string) (best string, ok bool) {
	word = strings.ToLower(word)
	length := utf8.RuneCountInString(word)
	least := 0
	for _, candidate := range known {
		folded := strings.ToLower(candidate)
		other := utf8.RuneCountInString(folded)
		longer := max(length, other)
		allowed := allowedEdits(longer)
		// The lengths alone rule out most words, so a huge one costs no comparison.
		if longer-min(length, other) > allowed {
			continue
		}
		edits := distance(word, folded)
		if edits <= allowed && (!ok || edits < least) {
			best, least, ok = candidate, edits, true
		}
	}
	return best, ok
}

func allowedEdits(length int) int {
	switch {
	case length < 2:
		return 0
	case length < 6:
		return 1
	case length < 12:
		return 2
	default:
		return 3
	}
}

// distance counts two swapped neighbours as the one slip that they are; Levenshtein alone makes them two.
func distance(a, b string) int {
	edits := levenshtein.ComputeDistance(a, b)
	if edits != 2 || len(a) != len(b) {
		return edits
	}
	i := 0
	for a[i] == b[i] {
		i++
	}
	if i+1 < len(a) && a[i] == b[i+1] && a[i+1] == b[i] && a[i+2:] == b[i+2:] {
		return 1
	}
	return edits
}
