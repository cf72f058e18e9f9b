package config

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

const week = 7

// withPlainWeekdays spells out the weekdays of a cron line that the library refuses: 7 for Sunday, a range that runs
// through Sunday, and long names. The line is stored, so a worker of any release can then read it. What the library
// takes is left as it is, since it counts in the settings' digest.
func withPlainWeekdays(line string) string {
	fields := strings.Fields(line)
	if len(fields) != 5 {
		return line
	}
	items := strings.Split(fields[4], ",")
	for i, item := range items {
		if _, err := cron.ParseStandard("* * * * " + item); err != nil {
			if days := listWeekdays(item); days != nil {
				items[i] = strings.Join(days, ",")
			}
		}
	}
	fields[4] = strings.Join(items, ",")
	return strings.Join(fields, " ")
}

// listWeekdays reads DAY, FIRST-LAST, or either with /STEP. It returns nil for anything else.
func listWeekdays(item string) (days []string) {
	bounds, every, stepped := strings.Cut(item, "/")
	from, to, isRange := strings.Cut(bounds, "-")
	first, last, step := weekday(from), weekday(from), 1
	if stepped {
		step, _ = strconv.Atoi(every)
		last = week
	}
	if isRange {
		last = weekday(to)
	}
	if first < 0 || last < 0 || step < 1 {
		return nil
	}
	if last < first {
		last += week
	}
	for day := first; day <= last; day += min(step, 2*week) {
		days = append(days, strconv.Itoa(day%week))
	}
	return days
}

// weekday reads a number from 0 to 7, or three or more letters of a name. It returns -1 for anything else.
func weekday(word string) int {
	if n, err := strconv.ParseUint(word, 10, 8); err == nil && n <= week {
		return int(n)
	}
	return slices.IndexFunc([]time.Weekday{0, 1, 2, 3, 4, 5, 6}, func(day time.Weekday) bool {
		return len(word) >= 3 && strings.HasPrefix(strings.ToLower(day.String()), word)
	})
}
