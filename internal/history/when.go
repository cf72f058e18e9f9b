package history

import (
	"fmt"
	"strings"
	"time"

	"github.com/scaler/scaler/internal/base/span"
)

var layouts = []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, "2006-01-02 15:04", time.DateOnly, "2006-01"}

// ParseTime reads a time as people type it: how long ago, a date or RFC 3339. One with no zone is in now's, and a date
// stands for its start.
func ParseTime(text string, now time.Time) (time.Time, error) {
	if text == "now" {
		return now, nil
	}
	if ago, err := span.Parse(strings.TrimPrefix(text, "-")); err == nil && ago >= 0 {
		return now.Add(-ago), nil
	}
	for _, layout := range layouts {
		if t, err := time.ParseInLocation(layout, text, now.Location()); err == nil && t.Year() >= 1970 {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is not a time: give how long ago (24h, 30d), a date (2026-03-01) or RFC 3339 (2026-03-01T09:00:00Z)", text)
}
