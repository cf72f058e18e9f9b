package slurm

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

const (
	// maxHosts bounds a hostlist, and all those of a file together.
	maxHosts     = 50_000
	maxNameBytes = 64
)

var (
	hostName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)
	// hostPattern is what stands between the commas that are outside brackets.
	hostPattern = regexp.MustCompile(`(?:\[[^\[\]]*\]|[^,\s])+`)
	numberRange = regexp.MustCompile(`^([0-9]{1,9})(?:-([0-9]{1,9}))?$`)

	errTooMany = fmt.Errorf("it has over %d names", maxHosts)
	errTooLong = fmt.Errorf("a name has over %d bytes", maxNameBytes)
)

// Expand returns the names in a hostlist such as "gpu1,c[08-10,12]", each once.
func Expand(hostlist string) ([]string, error) {
	var names []string
	seen, room := map[string]bool{}, maxHosts
	for _, pattern := range hostPattern.FindAllString(hostlist, -1) {
		expanded, err := expand(pattern, room)
		if err != nil {
			return nil, fmt.Errorf("hostlist %.80q: %w", hostlist, err)
		}
		room -= len(expanded)
		for _, name := range expanded {
			if !seen[name] {
				seen[name], names = true, append(names, name)
			}
		}
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("hostlist %.80q names no node: give one such as c[1-4]", hostlist)
	}
	return names, nil
}

func expand(pattern string, room int) ([]string, error) {
	names := []string{""}
	for pattern != "" {
		var endings []string
		if ranges, rest, closed := strings.Cut(pattern[1:], "]"); pattern[0] == '[' && closed {
			var err error
			if endings, err = numbers(ranges); err != nil {
				return nil, err
			}
			pattern = rest
		} else {
			text, _, _ := strings.Cut(pattern[1:], "[")
			endings, pattern = []string{pattern[:1+len(text)]}, pattern[1+len(text):]
		}
		if len(endings) > room/len(names) {
			return nil, errTooMany
		}
		longer := make([]string, 0, len(names)*len(endings))
		for _, name := range names {
			for _, ending := range endings {
				if len(name)+len(ending) > maxNameBytes {
					return nil, errTooLong
				}
				longer = append(longer, name+ending)
			}
		}
		names = longer
	}
	// The others differ from it only in digits.
	if !hostName.MatchString(names[0]) {
		return nil, fmt.Errorf("%q is not a node's name: use letters, digits, '.', '_' and '-', and close each bracket", names[0])
	}
	return names, nil
}

// numbers expands "08-10,12". A range has the width of its first number.
func numbers(ranges string) (all []string, _ error) {
	for text := range strings.SplitSeq(ranges, ",") {
		ends := numberRange.FindStringSubmatch(text)
		if ends == nil {
			return nil, fmt.Errorf("%.20q is not a number or a range such as 01-16", text)
		}
		first, _ := strconv.Atoi(ends[1])
		last, err := strconv.Atoi(ends[2])
		if err != nil {
			last = first
		}
		if last < first {
			return nil, fmt.Errorf("the range %s runs backwards", text)
		}
		if len(all)+last-first >= maxHosts {
			return nil, errTooMany
		}
		for n := first; n <= last; n++ {
			all = append(all, fmt.Sprintf("%0*d", len(ends[1]), n))
		}
	}
	return all, nil
}
