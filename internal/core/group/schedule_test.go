package group_test

import (
	"slices"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/simulation"
)

func TestSchedulesFollowTheWallClockAcrossDaylightSaving(t *testing.T) {
	t.Parallel()
	const berlin, newYork = "Europe/Berlin", "America/New_York"
	for _, c := range []struct {
		name, zone, cron, from string
		// starts are in UTC, over three days.
		starts []string
	}{
		{"Berlin spring", berlin, "0 8 * * *", "2026-03-28", []string{"28 07:00", "29 06:00", "30 06:00"}},
		{"Berlin autumn", berlin, "0 8 * * *", "2026-10-24", []string{"24 06:00", "25 07:00", "26 07:00"}},
		{"Berlin skipped", berlin, "30 2 * * *", "2026-03-28", []string{"28 01:30", "29 01:00", "30 00:30"}},
		{"Berlin doubled", berlin, "30 2 * * *", "2026-10-24", []string{"24 00:30", "25 00:30", "26 01:30"}},
		{"New York spring", newYork, "0 8 * * *", "2026-03-07", []string{"07 13:00", "08 12:00", "09 12:00"}},
		{"New York autumn", newYork, "0 8 * * *", "2026-10-31", []string{"31 12:00", "01 13:00", "02 13:00"}},
		{"New York skipped", newYork, "30 2 * * *", "2026-03-07", []string{"07 07:30", "08 07:00", "09 06:30"}},
		{"New York doubled", newYork, "30 1 * * *", "2026-10-31", []string{"31 05:30", "01 05:30", "02 06:30"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, simulation.Naming)
			w.Now, _ = time.Parse(time.DateOnly, c.from)
			w.Settings.Schedules = []settings.Schedule{{Name: "s", Cron: c.cron, Timezone: c.zone, Duration: 20 * time.Minute, Count: 1}}
			w.begin(0)
			w.Run(71 * time.Hour)
			var starts []string
			for _, m := range w.Cloud.Machines {
				made := m.Shown(w.Now).CreatedAt
				starts = append(starts, made.Format("02 15:04"))
				w.expect(m.Shown(made.Add(19*time.Minute)).State == providers.Ready, "it to be held for the window")
				w.expect(m.Shown(made.Add(21*time.Minute)).State == providers.Removing, "it to go after the window")
			}
			if !slices.Equal(starts, c.starts) {
				t.Fatalf("started at %v, want %v", starts, c.starts)
			}
		})
	}
}

func TestAScheduleHoldsFromAStartInsideItsWindow(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.Settings.Schedules = []settings.Schedule{{Name: "office", Cron: "0 8 * * *", Timezone: "UTC", Duration: 2 * time.Hour, Count: 2}}
		w.begin(0)
		w.Run(time.Minute)
		w.Crash()
		w.Start()
		w.expect(!w.await(w.release("schedule", "office"), "").Changed, "no request to touch a schedule")
		w.Run(50 * time.Minute)
		w.expectLive("n1", "n2")
		w.Settings.Schedules = []settings.Schedule{{Name: "office", Cron: "0 8 * * *", Timezone: "UTC", Duration: 2 * time.Hour, Count: 1}}
		w.Poke()
		w.Run(time.Minute)
		w.expectLive("n1")
		w.settleAt(0, 2)
	})
}

func TestOverlappingWindowsKeepTheirNodes(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.Settings.Schedules = []settings.Schedule{{Name: "s", Cron: "0 9,10,11 * * *", Timezone: "UTC", Duration: time.Hour, Count: 1}}
		w.begin(0)
		w.Run(175 * time.Minute)
		w.expectLive("n1")
		w.settleAt(0, 1)
	})
}
