package config

import (
	"fmt"
	"strings"
	"time"
	_ "time/tzdata"

	"github.com/robfig/cron/v3"

	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/pkg/events"
)

var scheduleKeys = tableOf(
	required("name", "Unique within the group.", shortName, func(s *settings.Schedule) *string { return &s.Name }),
	required("cron", "When it starts: five cron fields, or a word such as @daily.", cronLine, func(s *settings.Schedule) *string { return &s.Cron }),
	optional("timezone", "The IANA time zone in which cron is read. Default UTC.", timezone, func(s *settings.Schedule) *string { return &s.Timezone }),
	required("duration", "How long the nodes are held.", duration, func(s *settings.Schedule) *time.Duration { return &s.Duration }),
	optional("count", "How many nodes are held on top of the base.", whole(1, settings.MaxNodes), func(s *settings.Schedule) *int { return &s.Count }),
	optional("spares", "How many spares are kept, in place of count.", whole(1, settings.MaxNodes), func(s *settings.Schedule) *int { return &s.Spares }),
)

func scheduleSchema() schema {
	s := scheduleKeys.schema()
	s.OneOf = []schema{{Required: []string{"count"}}, {Required: []string{"spares"}}}
	return s
}

// readSchedules keeps faulty schedules too, so that the counts of all are checked against max.
func readSchedules(v value, into *groupDraft) {
	into.Schedules = nil
	lines := map[string]int{}
	for _, item := range v.items() {
		schedule := settings.Schedule{Timezone: "UTC"}
		scheduleKeys.read(item, &schedule)
		_, counts := v.written[item.path+".count"]
		if _, spares := v.written[item.path+".spares"]; counts == spares && item.isMapping() {
			item.fault("give either count, for nodes held on top of the base, or spares, for ready nodes that claims may take")
		}
		if line, taken := lines[schedule.Name]; taken && schedule.Name != "" {
			v.written[item.path+".name"].fault("the schedule on line %d is also named %q", line, schedule.Name)
		}
		lines[schedule.Name] = item.at.Line
		into.Schedules = append(into.Schedules, schedule)
	}
}

var shortName = parsed("a name of 1 to 128 bytes", schema{Type: types{"string", "number"}, MinLength: 1, MaxLength: events.MaxNameBytes},
	func(s string) (string, bool) { return s, s != "" && len(s) <= events.MaxNameBytes })

// maxCronBytes is several times a line that lists every value of every field.
const maxCronBytes = 4096

var cronLine = kind[string]{schema{Type: types{"string"}, MinLength: 1}, func(v value) string {
	const what = `five cron fields such as "0 8 * * 1-5"`
	s, ok := v.scalar(what)
	if len(s) > maxCronBytes {
		v.want(fmt.Sprintf("%s, of at most %d bytes", what, maxCronBytes))
		return ""
	}
	line := withPlainWeekdays(strings.ToLower(strings.Join(strings.Fields(s), " ")))
	switch {
	case !ok:
	case strings.HasPrefix(line, "tz="), strings.HasPrefix(line, "cron_tz="):
		v.fault("name the time zone under timezone, not in cron")
	case strings.HasPrefix(line, "@every"):
		v.fault("@every names no fixed times; want %s", what)
	default:
		// The library looks five years ahead, which from this date includes a 29th of February.
		if times, err := cron.ParseStandard(line); err != nil {
			v.fault("want %s: %v", what, err)
		} else if times.Next(time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
			v.fault("%q names a date that never comes", shorten(s))
		}
	}
	return line
}}

var timezone = kind[string]{schema{Type: types{"string"}, MinLength: 1}, func(v value) string {
	const what = "a time zone such as Europe/Berlin or UTC"
	s, ok := v.scalar(what)
	s, _ = spell(strings.TrimSpace(s), []string{"UTC"})
	if !ok || v.knownZones[s] {
		return s
	}
	// The machine's own zone would differ between workers.
	if _, err := time.LoadLocation(s); err != nil || s == "" || s == "Local" || s == "localtime" {
		v.want(what)
		return s
	}
	v.knownZones[s] = true
	return s
}}
