package engine

import "github.com/scaler/scaler/internal/group"

// measure tells the telemetry of a turn that was saved.
func (l *loop) measure(*tenure, group.Input, group.Effects) {}

// unmeasure tells the telemetry that the group is no longer this worker's.
func (l *loop) unmeasure() {}
