package group

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// ErrDamaged means that what is stored is no record that any release wrote.
var ErrDamaged = errors.New("it is damaged")

// DecodeRecord reads a stored record.
func DecodeRecord(data []byte) (*Record, error) {
	record := &Record{}
	err := json.Unmarshal(data, record)
	// A newer record need not fit this release's types, but its format is still read.
	if record.Format > Format {
		return nil, fmt.Errorf("%w: it is format %d and this release reads up to %d", ErrNewerFormat, record.Format, Format)
	}
	if err == nil && !record.complete() {
		err = errors.New("a part is missing")
	}
	if err != nil {
		return nil, fmt.Errorf("read group record: %w: %w", ErrDamaged, err)
	}
	return record, nil
}

// complete reports whether the record has all that describing it takes.
func (r *Record) complete() bool {
	holes := slices.Contains(r.Claims, nil) || slices.Contains(r.Nodes, nil) || slices.Contains(r.Epochs, nil) ||
		slices.Contains(r.Parked, nil) || slices.Contains(r.Open, nil) || slices.Contains(r.Steps, nil)
	return !holes && (!r.Seen || (r.Settings != nil && len(r.Epochs) > 0))
}

// UnmarshalJSON reads the request as it was stored, without the checks that a sender's has to pass. It has passed
// them, and storing it can make it longer than they allow.
func (p *Parked) UnmarshalJSON(data []byte) error {
	type unchecked events.Request
	var stored struct {
		Ticket
		Countdown
		Request struct {
			unchecked
			TTL, Timeout providers.Duration
		}
	}
	err := json.Unmarshal(data, &stored)
	*p = Parked{stored.Ticket, stored.Countdown, events.Request(stored.Request.unchecked)}
	p.Request.TTL, p.Request.Timeout = time.Duration(stored.Request.TTL), time.Duration(stored.Request.Timeout)
	return err
}
