package main

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/scaler/scaler/internal/front/cli"
	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/idempotency"
)

const (
	maxFileMiB = 64
	// maxLineMiB is room for the largest request with each of its characters escaped.
	maxLineMiB = 1
	// maxBadLines is where checking stops.
	maxBadLines = 1000
)

// requestFile is a file of requests, one a line. Each pass parses it anew, since a request takes many times its text.
type requestFile struct {
	name string
	text []byte
	// A line without an id gets idPrefix and its number, so that the same prefix gives the same ids again.
	idPrefix, source string

	// These are known once the file is checked. Repeats has an element for each request, which is set if an earlier
	// one has the same id and content.
	repeats []bool
	unnamed bool
}

type requestLine struct {
	client.Submission
	number  int
	unnamed bool
}

func readRequests(name string, input io.Reader, idPrefix, source string) (*requestFile, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(input, unicode.BOMOverride(transform.Nop)), maxFileMiB<<20+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxFileMiB<<20 {
		return nil, fmt.Errorf("%s is larger than %d MiB; split it", name, maxFileMiB)
	}
	return &requestFile{name: name, text: text, idPrefix: idPrefix, source: source}, nil
}

// lines yields each line that is not blank, with its fault if it has one.
func (f *requestFile) lines(yield func(requestLine, error) bool) {
	number := 0
	for text := range bytes.Lines(f.text) {
		text = bytes.TrimSuffix(bytes.TrimSuffix(text, []byte("\n")), []byte("\r"))
		for raw := range bytes.SplitSeq(text, []byte("\r")) {
			number++
			if raw = bytes.TrimSpace(raw); len(raw) > 0 && !yield(f.parse(raw, number)) {
				return
			}
		}
	}
}

func (f *requestFile) parse(raw []byte, number int) (line requestLine, err error) {
	line.number = number
	if len(raw) > maxLineMiB<<20 {
		return line, fmt.Errorf("it is longer than %d MiB; write one request a line, of at most %d KiB", maxLineMiB, events.MaxRequestBytes>>10)
	}
	if !utf8.Valid(raw) || bytes.IndexByte(raw, 0) >= 0 {
		return line, errors.New("not UTF-8 text; save the file as UTF-8, or as UTF-16 with a byte-order mark")
	}
	if line.Group, line.Request, err = events.ParseLine(raw); err != nil {
		return line, err
	}
	if line.unnamed = line.Request.ID == ""; line.unnamed {
		line.Request.ID = f.idPrefix + "-" + strconv.Itoa(number)
	}
	line.Request.Source = cmp.Or(line.Request.Source, f.source)
	return line, line.Request.Validate()
}

// batches yields the requests of a file that has been checked, so many at a time.
func (f *requestFile) batches(size int) iter.Seq[[]requestLine] {
	return func(yield func([]requestLine) bool) {
		batch := make([]requestLine, 0, size)
		for line := range f.lines {
			if batch = append(batch, line); len(batch) == size {
				if !yield(batch) {
					return
				}
				batch = batch[:0]
			}
		}
		if len(batch) > 0 {
			yield(batch)
		}
	}
}

// check lists the bad lines, if there are any. Unless it is nil, checkGroup says what is wrong with a line's group.
func (f *requestFile) check(checkGroup func(string) error) error {
	var list strings.Builder
	bad, ids := 0, usedIDs{}
	for line, err := range f.lines {
		if err == nil && checkGroup != nil {
			err = checkGroup(line.Group)
		}
		repeat := false
		if err == nil {
			repeat, err = ids.add(line)
		}
		if err == nil {
			f.repeats, f.unnamed = append(f.repeats, repeat), f.unnamed || line.unnamed
			continue
		}
		if bad++; bad > maxBadLines {
			return exitf(exitUsage, "nothing was sent, because %s has more than %d bad lines. The first:%s", cli.Printable(f.name), maxBadLines, &list)
		}
		fmt.Fprintf(&list, "\n  line %d: %s", line.number, cli.Printable(err.Error()))
	}
	if bad > 0 {
		return exitf(exitUsage, "nothing was sent, because %s has %s:%s", cli.Printable(f.name), counted(bad, "bad line"), &list)
	}
	return nil
}

// usedIDs holds the first line of each id. A file may have two million, so it keeps digests.
type usedIDs map[[16]byte]firstUse

type firstUse struct{ number, content uint32 }

func (ids usedIDs) add(line requestLine) (repeat bool, err error) {
	key := events.NewKey(line.Group, line.Request.Source, line.Request.ResultID())
	digest := sha256.Sum256([]byte(key.Group + "." + key.Source + "." + key.ID))
	// Should two contents have the same checksum, the worker still tells them apart.
	id, content := [16]byte(digest[:]), crc32.ChecksumIEEE([]byte(idempotency.Fingerprint(line.Request)))
	first, used := ids[id]
	if !used {
		ids[id] = firstUse{uint32(line.number), content}
	} else if first.content != content {
		return false, fmt.Errorf("line %d has the id %q with other content", first.number, line.Request.ID)
	}
	return used, nil
}
