package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/scaler/scaler/internal/base/suggest"
)

// String reads like `line 7: groups.gpu.mx: unknown key; did you mean "max"?`.
func (f Fault) String() string {
	if f.Path == "" {
		return fmt.Sprintf("line %d: %s", f.Line, f.Message)
	}
	return fmt.Sprintf("line %d: %s: %s", f.Line, f.Path, f.Message)
}

// Faults is everything that is wrong with a file, sorted by line.
type Faults []Fault

// Error gives each fault on a line of its own.
func (f Faults) Error() string {
	lines := make([]string, len(f))
	for i, fault := range f {
		lines[i] = fault.String()
	}
	return strings.Join(lines, "\n")
}

// maxFindings is where a list of faults or warnings stops.
const maxFindings = 1000

// findings collects faults. What is written once, in defaults or under an anchor, is reported once
// however many groups use it.
type findings struct {
	list Faults
	seen map[finding]bool
	// count includes the repeats, so that a change in it tells whether a read went wrong.
	count int
}

type finding struct {
	at      *yaml.Node
	message string
}

func (f *findings) add(v value, message string) {
	f.count++
	if f.full() || f.seen[finding{v.at, message}] {
		return
	}
	if f.seen == nil {
		f.seen = map[finding]bool{}
	}
	f.seen[finding{v.at, message}] = true
	f.list = append(f.list, Fault{Line: v.at.Line, Path: v.path, Message: oneLine.Replace(message)})
}

func (f *findings) full() bool { return len(f.list) >= maxFindings }

var oneLine = strings.NewReplacer("\r", `\r`, "\n", `\n`, "\x1b", `\x1b`)

func (f *findings) sorted() Faults {
	slices.SortStableFunc(f.list, func(a, b Fault) int { return cmp.Compare(a.Line, b.Line) })
	if f.full() {
		return append(f.list, Fault{Line: f.list[len(f.list)-1].Line, Message: fmt.Sprintf("the list stops after %d; there may be more", maxFindings)})
	}
	return f.list
}

// hint names the known word that was probably meant, or else lists them.
func hint(word string, known []string) string {
	const mostListed = 20
	best, ok := suggest.Nearest(word, known)
	switch {
	case ok:
		return fmt.Sprintf("did you mean %q?", best)
	case len(known) == 0:
		return "there are none"
	case len(known) > mostListed:
		return "want one of " + strings.Join(known[:mostListed], ", ") + ", …"
	default:
		return "want one of " + strings.Join(known, ", ")
	}
}
