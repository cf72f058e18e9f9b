// Package jsonout appends JSON piece by piece, where encoding/json cannot serve: results and the rows of a burst, for which it
// is too slow, and a request, whose bytes must never change.
//
// A method's prefix is written as it is, before the value: a key with its colon, and any comma or brace.
// The methods named Optional write nothing at all for a zero value.
package jsonout

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// Buffer is JSON so far.
type Buffer []byte

// Raw appends text that is JSON already.
func (b Buffer) Raw(text string) Buffer { return append(b, text...) }

// IsBare reports whether s stands between the quotes of a JSON string as it is.
func IsBare(s string) bool {
	for i := range len(s) {
		if c := s[i]; c < ' ' || c == '"' || c == '\\' || c >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// Text escapes only what JSON demands, and bytes that are not UTF-8 become U+FFFD. Stored fingerprints depend on
// that, and encoding/json's choice of escapes has changed between Go releases.
func (b Buffer) Text(prefix, s string) Buffer {
	b = append(b.Raw(prefix), '"')
	if IsBare(s) {
		return append(b.Raw(s), '"')
	}
	for _, c := range s {
		switch short := strings.IndexRune("\"\\\b\f\n\r\t", c); {
		case short >= 0:
			b = append(b, '\\', `"\bfnrt`[short])
		case c < ' ':
			b = fmt.Appendf(b, `\u%04x`, c)
		default:
			b = utf8.AppendRune(b, c)
		}
	}
	return append(b, '"')
}

// OptionalText is [Buffer.Text].
func (b Buffer) OptionalText(prefix, s string) Buffer {
	if s == "" {
		return b
	}
	return b.Text(prefix, s)
}

// Texts appends a list.
func (b Buffer) Texts(prefix string, list []string) Buffer {
	return List(b, prefix, list, func(b Buffer, s *string) Buffer { return b.Text("", *s) })
}

// OptionalTexts is [Buffer.Texts].
func (b Buffer) OptionalTexts(prefix string, list []string) Buffer {
	if len(list) == 0 {
		return b
	}
	return b.Texts(prefix, list)
}

// Int appends a number.
func (b Buffer) Int(prefix string, n int) Buffer {
	return strconv.AppendInt(b.Raw(prefix), int64(n), 10)
}

// OptionalInt is [Buffer.Int].
func (b Buffer) OptionalInt(prefix string, n int) Buffer {
	if n == 0 {
		return b
	}
	return b.Int(prefix, n)
}

// Uint appends a number.
func (b Buffer) Uint(prefix string, n uint64) Buffer { return strconv.AppendUint(b.Raw(prefix), n, 10) }

// OptionalUint is [Buffer.Uint].
func (b Buffer) OptionalUint(prefix string, n uint64) Buffer {
	if n == 0 {
		return b
	}
	return b.Uint(prefix, n)
}

// Float writes a number that is finite.
func (b Buffer) Float(prefix string, n float64) Buffer {
	return strconv.AppendFloat(b.Raw(prefix), n, 'g', -1, 64)
}

// Bool appends true or false.
func (b Buffer) Bool(prefix string, on bool) Buffer { return strconv.AppendBool(b.Raw(prefix), on) }

// OptionalBool is [Buffer.Bool].
func (b Buffer) OptionalBool(prefix string, on bool) Buffer {
	if !on {
		return b
	}
	return b.Bool(prefix, on)
}

// Time appends RFC 3339 text.
func (b Buffer) Time(prefix string, t time.Time) Buffer {
	return append(t.AppendFormat(append(b.Raw(prefix), '"'), time.RFC3339Nano), '"')
}

// OptionalTime also leaves out a year that RFC 3339 cannot hold, which would make the whole text unreadable.
func (b Buffer) OptionalTime(prefix string, t time.Time) Buffer {
	if t.IsZero() || t.Year() < 0 || t.Year() > 9999 {
		return b
	}
	return b.Time(prefix, t)
}

// List appends an array, with each item as write appends it.
func List[T any](b Buffer, prefix string, items []T, write func(Buffer, *T) Buffer) Buffer {
	b = append(b.Raw(prefix), '[')
	for i := range items {
		if i > 0 {
			b = append(b, ',')
		}
		b = write(b, &items[i])
	}
	return append(b, ']')
}
