package events

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/scaler/scaler/internal/base/jsonout"
	"github.com/scaler/scaler/internal/base/span"
)

// The readers in this file take one JSON value as written. Their errors complete a sentence that starts with its key.

const (
	jsonNull       = "null"
	maxNumber      = math.MaxInt32
	maxQuotedBytes = 48
)

var (
	errNotUTF8     = errors.New("is not valid UTF-8")
	errNegative    = errors.New("must not be negative")
	errHuge        = fmt.Errorf("must not be more than %d", maxNumber)
	errNotPositive = errors.New("must be longer than zero")
	errManyNodes   = fmt.Errorf("has more than the limit of %d names", MaxNamedNodes)
	errRepeated    = errors.New("is given more than once")
)

// quote makes a sender's text short and harmless enough for a message.
func quote(s string) string {
	if len(s) > maxQuotedBytes {
		return strconv.Quote(clip(s, maxQuotedBytes)) + "..."
	}
	return strconv.Quote(s)
}

// clip returns at most limit bytes of s, and splits no character.
func clip(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	for end := limit; end > limit-utf8.UTFMax; end-- {
		if utf8.RuneStart(s[end]) {
			return s[:end]
		}
	}
	return s[:limit]
}

func mustBe(want, value string) error {
	var got string
	switch {
	case value[0] == '{':
		got = "an object"
	case value[0] == '[':
		got = "a list"
	case value[0] == '"':
		got = quote(value[1 : len(value)-1])
	case len(value) <= maxQuotedBytes && json.Valid([]byte(value)):
		got = value
	default:
		got = "the unquoted text " + quote(value)
	}
	return fmt.Errorf("must be %s, not %s", want, got)
}

func isDigits(s string) bool {
	return s != "" && strings.TrimLeft(s, "0123456789") == ""
}

// readString returns text that is not UTF-8 as written, with its error, so that such ids stay distinct.
func readString(value string) (string, error) {
	if value[0] != '"' {
		return "", mustBe("a string", value)
	}
	inner := value[1 : len(value)-1]
	if jsonout.IsBare(inner) {
		return inner, nil
	}
	if !utf8.ValidString(inner) {
		return inner, errNotUTF8
	}
	var text string
	if err := json.Unmarshal([]byte(value), &text); err != nil {
		return "", fmt.Errorf("is not a JSON string: %w", err)
	}
	// encoding/json turns half a surrogate pair into U+FFFD, which would make different ids equal.
	const replacement = string(utf8.RuneError)
	if n := strings.Count(text, replacement); n > 0 {
		escapes := strings.ToLower(strings.ReplaceAll(inner, `\\`, " "))
		if n > strings.Count(inner, replacement)+strings.Count(escapes, `\ufffd`) {
			return inner, errNotUTF8
		}
	}
	return text, nil
}

// readName reads an id or a name. Job and server ids are often numbers, so digits need no quotes.
func readName(value string) (string, error) {
	switch {
	case value[0] == '"':
		return readString(value)
	case !isNumber(value):
		return "", mustBe("a string", value)
	case !isDigits(value):
		return value, mustBe("a string", value)
	}
	return value, nil
}

func isNumber(s string) bool {
	if isDigits(s) {
		return s[0] != '0' || len(s) == 1
	}
	return s != "" && (s[0] == '-' || isDigits(s[:1])) && json.Valid([]byte(s))
}

// readWhole reads 3, 3.0 and "3" alike.
func readWhole(value string) (int, error) {
	text := value
	if value[0] == '"' {
		text = value[1 : len(value)-1]
	}
	if !isNumber(text) {
		return 0, mustBe("a whole number", value)
	}
	number, err := strconv.ParseFloat(text, 64)
	switch {
	case number < 0:
		return 0, errNegative
	case number > maxNumber:
		return 0, errHuge
	case err != nil, !isDigits(text) && significantDigits(text) != significantDigits(strconv.Itoa(int(number))):
		// Digits are compared because a float rounds 2.99999999999999999 to a whole number.
		return 0, mustBe("a whole number", value)
	}
	return int(number), nil
}

func significantDigits(number string) string {
	if exponent := strings.IndexAny(number, "eE"); exponent >= 0 {
		number = number[:exponent]
	}
	return strings.Trim(strings.Replace(number, ".", "", 1), "-0")
}

// readBool refuses "true" in quotes but returns what it means, so that such a dry run does not use up the real id.
func readBool(value string) (bool, error) {
	if value == "true" || value == "false" {
		return value == "true", nil
	}
	return strings.EqualFold(value, `"true"`), mustBe("true or false", value)
}

func readDuration(value string) (time.Duration, error) {
	if text, err := readString(value); err == nil {
		if d, err := span.Parse(text); err == nil {
			if d <= 0 {
				return 0, errNotPositive
			}
			return d, nil
		}
	}
	return 0, mustBe(`a duration such as "90s", "1h30m" or "2d"`, value)
}

const timeExample = `an RFC 3339 time such as "2026-03-01T09:00:00Z"`

func readTime(value string) (time.Time, error) {
	if text, err := readString(value); err == nil {
		if t, ok := parseTime(text); ok {
			return t, nil
		}
	}
	return time.Time{}, mustBe(timeExample, value)
}

func parseTime(text string) (time.Time, bool) {
	t, err := time.Parse(time.RFC3339, strings.ToUpper(text))
	return t.UTC(), err == nil
}

// readNames returns an empty list as empty, not nil.
func readNames(value string) ([]string, error) {
	s := scanner{text: value}
	if !s.take('[') {
		return nil, mustBe("a list of names", value)
	}
	names := []string{}
	if s.take(']') {
		return names, nil
	}
	for len(names) < MaxNamedNodes {
		written, err := s.value()
		if err != nil {
			return nil, fmt.Errorf("is not a JSON list: %w", err)
		}
		name, err := readName(written)
		if err != nil {
			return nil, fmt.Errorf("entry %d %w", len(names)+1, err)
		}
		names = append(names, name)
		if s.take(']') {
			return names, nil
		}
		if !s.take(',') {
			return nil, fmt.Errorf("is not a JSON list: %w", s.expected("',' or ']'"))
		}
	}
	return nil, errManyNodes
}
