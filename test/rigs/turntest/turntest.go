// Package turntest makes the turn that a part of the core is tested in.
package turntest

import (
	"math/rand/v2"
	"time"

	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/internal/core/turn"
)

// New is a first turn, with a max of 10.
func New() *turn.Turn {
	now := time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)
	return &turn.Turn{Now: now, At: now, Since: now, Random: rand.New(rand.NewPCG(1, 1)), Settings: &settings.Settings{
		Max: 10, Specs: []settings.Spec{{ID: "a"}, {ID: "b"}}, SettleTime: 30 * time.Second, PollInterval: 2 * time.Second,
		ResyncInterval: time.Hour, SoldOutTime: 5 * time.Minute, Retry: settings.Retry{Initial: time.Second, Max: time.Minute, Attempts: 2},
	}}
}
