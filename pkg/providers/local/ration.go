package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/scaler/scaler/pkg/providers"
)

// ration applies the spec's failCreates and stock to a step.
func (f *folder) ration(ctx context.Context, s spec, step providers.GrowStep) (outcome, error) {
	nth, err := f.takeFailure(step.Key, s.FailCreates)
	if err != nil {
		return outcome{}, fmt.Errorf("count failCreates: %w", err)
	}
	if nth > 0 {
		message := fmt.Sprintf("create failed on purpose (%d of failCreates: %d)", nth, s.FailCreates)
		return outcome{Kind: providers.Transient, Message: message}, nil
	}
	if s.Stock == nil {
		return outcome{Granted: step.Count}, nil
	}
	granted, err := f.reserve(ctx, s, step)
	if err != nil || granted >= step.Count {
		return outcome{Granted: granted}, err
	}
	message := fmt.Sprintf("sold out (stock: %d)", *s.Stock)
	if s.InstanceType != "" {
		message = s.InstanceType + " is " + message
	}
	return outcome{Granted: granted, Kind: providers.OutOfStock, Message: message}, nil
}

// takeFailure returns which of the group's failures is the step's, from 1, or 0 if others have used them all.
func (f *folder) takeFailure(key string, failures int) (int, error) {
	if failures <= 0 {
		return 0, nil
	}
	if err := os.MkdirAll(f.failures, 0o777); err != nil {
		return 0, err
	}
	for nth := 1; nth <= failures; nth++ {
		ticket := filepath.Join(f.failures, strconv.Itoa(nth))
		if err := ignore(os.Symlink(key, ticket), fs.ErrExist); err != nil {
			return 0, err
		}
		if holder, err := os.Readlink(ticket); err != nil || holder == key {
			return nth, err
		}
	}
	return 0, nil
}

// reservation is stock that a step has been promised and that the group's folder may not show yet.
type reservation struct {
	Step         string    `json:"step"`
	InstanceType string    `json:"instanceType"`
	Count        int       `json:"count"`
	At           time.Time `json:"at"`
}

func (f *folder) ledgerPath(version int) string { return filepath.Join(f.stock, strconv.Itoa(version)) }

// latestLedger returns the highest version of the reservations, or 0 if there is none.
func (f *folder) latestLedger() (int, error) {
	entries, err := os.ReadDir(f.stock)
	latest := 0
	for _, entry := range entries {
		if version, err := strconv.Atoi(entry.Name()); err == nil {
			latest = max(latest, version)
		}
	}
	return latest, ignore(err, fs.ErrNotExist)
}

// reserve returns how many of the step's nodes fit. Linking the ledger's next version is a compare-and-swap:
// it fails only if another step has succeeded since the count began.
func (f *folder) reserve(ctx context.Context, s spec, step providers.GrowStep) (int, error) {
	for ctx.Err() == nil {
		version, err := f.latestLedger()
		if err != nil {
			return 0, err
		}
		// Nodes move from reservations to the group's folder, so reading in that order misses none.
		reserved, err := f.openReservations(version)
		if err != nil {
			return 0, err
		}
		taken := map[string]bool{}
		for _, r := range reserved {
			if r.Step == step.Key {
				return r.Count, nil
			}
			for slot := 0; slot < r.Count && r.InstanceType == s.InstanceType; slot++ {
				taken[f.nodeID(r.Step, slot)] = true
			}
		}
		files, err := f.list(ctx)
		if err != nil {
			// Unknown, because another send of this step may be going ahead.
			return 0, providers.Errorf(providers.Unknown, "count stock: %w", err)
		}
		for _, file := range files {
			if file.InstanceType == s.InstanceType {
				taken[file.ID] = true
			}
		}
		granted := min(step.Count, *s.Stock-len(taken))
		if granted <= 0 {
			return 0, nil
		}
		reserved = append(reserved, reservation{Step: step.Key, InstanceType: s.InstanceType, Count: granted, At: time.Now()})
		if err := f.writeLedger(version+1, reserved); !errors.Is(err, fs.ErrExist) {
			return granted, err
		}
	}
	return 0, ctx.Err()
}

// openReservations returns those of a ledger's reservations that still have nodes to come.
func (f *folder) openReservations(version int) ([]reservation, error) {
	if version == 0 {
		return nil, nil
	}
	all, err := readJSON[[]reservation](f.ledgerPath(version))
	if err != nil {
		return nil, err
	}
	var reserved []reservation
	for _, r := range all {
		entries, err := os.ReadDir(filepath.Join(f.steps, r.Step))
		if ignore(err, fs.ErrNotExist) != nil {
			return nil, err
		}
		delivered := len(entries) == 1 // only the outcome is left
		if !delivered && time.Since(r.At) < retention {
			reserved = append(reserved, r)
		}
	}
	return reserved, nil
}

func (f *folder) writeLedger(version int, reserved []reservation) error {
	if err := os.MkdirAll(f.stock, 0o777); err != nil {
		return err
	}
	draft := f.scratchPath("ledger")
	defer func() { _ = os.Remove(draft) }() // prune gets what this misses
	if err := writeJSON(draft, reserved); err != nil {
		return err
	}
	return os.Link(draft, f.ledgerPath(version))
}
