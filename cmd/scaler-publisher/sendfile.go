package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/scaler/scaler/internal/cli"
	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/idempotency"
)

const maxFileMiB = 64

// requestFile is a file of requests, one a line.
type requestFile struct {
	name   string
	lines  []requestLine
	faults []lineFault
	// unnamed counts the lines that had no id.
	unnamed int
}

type requestLine struct {
	client.Submission
	number int
	// repeat is set if an earlier line has the same id and content.
	repeat bool
}

type lineFault struct {
	number  int
	message string
}

// readRequests reads a whole file. A line without an id gets idPrefix and its number, so that the same prefix
// gives the same ids again.
func readRequests(name string, input io.Reader, idPrefix, source string) (*requestFile, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(input, unicode.BOMOverride(transform.Nop)), maxFileMiB<<20+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxFileMiB<<20 {
		return nil, fmt.Errorf("%s is larger than %d MiB; split it", name, maxFileMiB)
	}
	text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))

	file := &requestFile{name: name}
	firstUse := map[events.Key]int{}
	number := 0
	for raw := range bytes.Lines(text) {
		number++
		if raw = bytes.TrimSpace(raw); len(raw) == 0 {
			continue
		}
		line, err := file.parse(raw, number, idPrefix, source)
		if err != nil {
			file.faults = append(file.faults, lineFault{number, err.Error()})
			continue
		}
		key := events.NewKey(line.Group, line.Request.Source, line.Request.ResultID())
		if i, used := firstUse[key]; !used {
			firstUse[key] = len(file.lines)
		} else if first := file.lines[i]; idempotency.Fingerprint(first.Request) == idempotency.Fingerprint(line.Request) {
			line.repeat = true
		} else {
			file.faults = append(file.faults, lineFault{number, fmt.Sprintf("line %d has the id %q with other content", first.number, line.Request.ID)})
		}
		file.lines = append(file.lines, line)
	}
	return file, nil
}

func (f *requestFile) parse(raw []byte, number int, idPrefix, source string) (requestLine, error) {
	if !utf8.Valid(raw) || bytes.IndexByte(raw, 0) >= 0 {
		return requestLine{}, errors.New("not UTF-8 text; save the file as UTF-8, or as UTF-16 with a byte-order mark")
	}
	group, request, err := events.ParseLine(raw)
	if err != nil {
		return requestLine{}, err
	}
	if request.ID == "" {
		request.ID = idPrefix + "-" + strconv.Itoa(number)
		f.unnamed++
	}
	request.Source = cmp.Or(request.Source, source)
	return requestLine{Submission: client.Submission{Group: group, Request: request}, number: number}, request.Validate()
}

// checkGroups adds a fault for each line whose group is not known, and reports whether there was one.
func (f *requestFile) checkGroups(s *session) bool {
	messages := map[string]string{}
	for _, line := range f.lines {
		if s.knows(line.Group) {
			continue
		}
		if messages[line.Group] == "" {
			messages[line.Group] = s.unknownGroup(line.Group)
		}
		f.faults = append(f.faults, lineFault{line.number, messages[line.Group]})
	}
	return len(messages) > 0
}

// refusal lists every bad line. It is nil if there is none.
func (f *requestFile) refusal() error {
	if len(f.faults) == 0 {
		return nil
	}
	slices.SortStableFunc(f.faults, func(a, b lineFault) int { return cmp.Compare(a.number, b.number) })
	var list strings.Builder
	for _, fault := range f.faults {
		fmt.Fprintf(&list, "\n  line %d: %s", fault.number, cli.Printable(fault.message))
	}
	return exitf(exitUsage, "nothing was sent, because %s has %s:%s", cli.Printable(f.name), counted(len(f.faults), "bad line"), list.String())
}
