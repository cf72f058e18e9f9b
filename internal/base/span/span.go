// Package span reads durations as people write them. Whatever scaler takes a duration from goes through [Parse].
package span

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"
)

// Pattern is the usual form of a duration, for schemas.
const Pattern = `^([0-9]*\.?[0-9]+(ns|us|µs|ms|s|m|h|d|w|y))+$`

// hoursIn holds the units that Go lacks. They are Prometheus's, and know no calendar.
var hoursIn = map[string]time.Duration{"d": 24, "w": 7 * 24, "y": 365 * 24}

var (
	term       = regexp.MustCompile(`^([0-9.]+)([^0-9.]+)`)
	errForm    = errors.New("it is not a duration such as 90s, 1h30m or 2d")
	errTooLong = errors.New("it is longer than 292 years")
)

// Parse reads all that [time.ParseDuration] does, and days, weeks and years too: 2d, 1d12h, 0.5w.
// Released programs know no such units, so what is sent or stored is written in hours.
func Parse(text string) (time.Duration, error) {
	if d, err := time.ParseDuration(text); err == nil {
		return d, nil
	}
	rest, negative := strings.CutPrefix(text, "-")
	if !negative {
		rest = strings.TrimPrefix(rest, "+")
	}
	var total time.Duration
	for first := true; first || rest != ""; first = false {
		match := term.FindStringSubmatch(rest)
		if match == nil {
			return 0, errForm
		}
		number, unit, factor := match[1], match[2], time.Duration(1)
		if hours, long := hoursIn[unit]; long {
			unit, factor = "h", hours
		}
		part, err := time.ParseDuration(number + unit)
		if err != nil {
			return 0, errForm
		}
		if part > (math.MaxInt64-total)/factor {
			return 0, errTooLong
		}
		total, rest = total+time.Duration(int64(part)*int64(factor)), rest[len(match[0]):]
	}
	if negative {
		total = -total
	}
	return total, nil
}

// Duration is a [time.Duration] that a decoder reads with [Parse].
type Duration time.Duration

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := Parse(string(text))
	if err != nil {
		return fmt.Errorf("%q: %w", text, err)
	}
	*d = Duration(parsed)
	return nil
}
