package history

import (
	"fmt"
	"strings"
	"time"

	"github.com/scaler/scaler/internal/base/span"
)

var layouts = []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, "2006-01-02 15:04", time.DateOnly, "2006-01"}

// smallUnits leaves out M, which may be meant as months.
var smallUnits = strings.NewReplacer("S", "s", "H", "h", "D", "d", "W", "w", "Y", "y")

// ParseTime reads a time as people type it: how long ago, a date or RFC 3339. One with no zone is in now's, and a date
// stands for its start.
func ParseTime(text string, now time.Time) (time.Time, error) {
	switch year, month, day := now.Date(); strings.ToLower(text) {
	case "now":
		return now, nil
	case "today":
		return time.Date(year, month, day, 0, 0, 0, 0, now.Location()), nil
	case "yesterday":
		return time.Date(year, month, day-1, 0, 0, 0, 0, now.Location()), nil
	}
	if ago, err := span.Parse(smallUnits.Replace(strings.TrimPrefix(text, "-"))); err == nil && ago >= 0 {
		return now.Add(-ago), nil
	}
	for _, layout := range layouts {
		if t, err := time.ParseInLocation(layout, text, now.Location()); err == nil && t.Year() >= 1970 {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is not a time: give how long ago (24h, 30d), a date (today, 2026-03-01) or RFC 3339 (2026-03-01T09:00:00Z)", text)
}
