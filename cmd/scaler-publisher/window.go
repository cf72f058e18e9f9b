package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/scaler/scaler/internal/history"
	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
)

const timeForms = "`TIME` (24h, 30d, today, a local date or RFC 3339)"

// pastTime is an instant that may also be given as a date, or as how long ago.
type pastTime struct{ *instant }

func past(t *time.Time) pastTime { return pastTime{(*instant)(t)} }

func (p pastTime) Set(text string) error {
	parsed, err := history.ParseTime(text, time.Now())
	*p.instant = instant(parsed)
	return err
}

// exitForRead is exitFor, with the likeliest remedy for an unknown group.
func (s *session) exitForRead(ctx context.Context, group string, err error) error {
	if errors.Is(err, client.ErrUnknownGroup) {
		s.learnGroups(ctx)
		return exitf(exitUsage, "%s", s.unknownGroup(group))
	}
	return exitFor(err)
}

func localTime(t time.Time) string { return t.Local().Format(time.DateTime) }

// lasting is a duration to about three digits.
func lasting(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < time.Hour:
		return d.Round(time.Second).String()
	case d < 2*day:
		return strings.TrimSuffix(d.Round(time.Minute).String(), "0s")
	}
	d = d.Round(time.Hour)
	return fmt.Sprintf("%dd%dh", d/day, d%day/time.Hour)
}

// amount has two decimals, or two digits if that would show nothing.
func amount(x float64) string {
	decimals := 2
	for scaled := x; scaled > 0 && scaled < 0.1 && x < 0.01 && decimals < 9; scaled *= 10 {
		decimals++
	}
	return strconv.FormatFloat(x, 'f', decimals, 64)
}

func describeGap(gap events.HistoryGap) string {
	missing := "entries may be"
	if gap.Missing == 1 {
		missing = "1 entry is"
	} else if gap.Missing > 1 {
		missing = fmt.Sprint(gap.Missing, " entries are")
	}
	switch gap.Cause {
	case events.GapExpired:
		return fmt.Sprintf("gap in %s before %s: %s no longer kept", gap.Group, localTime(gap.To), missing)
	case events.GapRestarted:
		return fmt.Sprintf("gap in %s from %s to %s: its record was lost or restored, so changes may be missing or told twice",
			gap.Group, localTime(gap.From), localTime(gap.To))
	}
	if gap.From.IsZero() {
		return fmt.Sprintf("gap in %s before %s: %s missing", gap.Group, localTime(gap.To), missing)
	}
	return fmt.Sprintf("gap in %s from %s to %s: %s missing", gap.Group, localTime(gap.From), localTime(gap.To), missing)
}
