package events

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// MarshalJSON writes the canonical form of r: keys in a fixed order, zero values left out except the size or count
// that the action needs, durations like "1h30m" and times in UTC. It does not validate.
//
// Stored fingerprints are hashes of these bytes, so the form never changes.
func (r Request) MarshalJSON() ([]byte, error) {
	return r.canonical(), nil
}

func (r *Request) canonical() []byte {
	const usualSyntaxBytes = 80
	out := make([]byte, 0, usualSyntaxBytes+len(r.ID)+len(r.Source)+len(r.Name)+len(r.Reason))
	out = append(out, '{')
	for rest := r.written(); rest != 0; rest &= rest - 1 {
		if len(out) > 1 {
			out = append(out, ',')
		}
		field := rest & -rest
		out = append(appendString(out, field.name()), ':')
		out = r.appendValue(out, field)
	}
	return append(out, '}')
}

func (r *Request) appendValue(out []byte, field fields) []byte {
	switch field {
	case fieldID:
		return appendString(out, r.ID)
	case fieldSource:
		return appendString(out, r.Source)
	case fieldAction:
		return appendString(out, string(r.Action))
	case fieldSize:
		return strconv.AppendInt(out, int64(r.Size), 10)
	case fieldCount:
		return strconv.AppendInt(out, int64(r.Count), 10)
	case fieldNodes:
		return appendStrings(out, r.Nodes)
	case fieldName:
		return appendString(out, r.Name)
	case fieldTTL:
		return appendDuration(out, r.TTL)
	case fieldUntil:
		return appendTime(out, r.Until)
	case fieldRequest:
		return appendString(out, r.Request)
	case fieldDirection:
		return appendString(out, string(r.Direction))
	case fieldReason:
		return appendString(out, r.Reason)
	case fieldTimeout:
		return appendDuration(out, r.Timeout)
	case fieldDeadline:
		return appendTime(out, r.Deadline)
	default: // The switches are written only when they are on.
		return append(out, "true"...)
	}
}

// appendString escapes only what JSON demands. It does not use encoding/json, whose choice of escapes
// has changed between Go releases. Bytes that are not UTF-8 become U+FFFD.
func appendString(out []byte, s string) []byte {
	out = append(out, '"')
	if isBare(s) {
		return append(append(out, s...), '"')
	}
	for _, c := range s {
		switch short := strings.IndexRune("\"\\\b\f\n\r\t", c); {
		case short >= 0:
			out = append(out, '\\', `"\bfnrt`[short])
		case c < ' ':
			out = fmt.Appendf(out, `\u%04x`, c)
		default:
			out = append(out, string(c)...)
		}
	}
	return append(out, '"')
}

func appendStrings(out []byte, list []string) []byte {
	out = append(out, '[')
	for i, s := range list {
		if i > 0 {
			out = append(out, ',')
		}
		out = appendString(out, s)
	}
	return append(out, ']')
}

func appendDuration(out []byte, d time.Duration) []byte {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	return appendString(out, strings.Replace(text, "h0m", "h", 1))
}

func appendTime(out []byte, t time.Time) []byte {
	return append(t.UTC().AppendFormat(append(out, '"'), time.RFC3339Nano), '"')
}
