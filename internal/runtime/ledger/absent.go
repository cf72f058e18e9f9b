package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/runtime/records"
	"github.com/scaler/scaler/internal/status"
)

// A group that is held, or absent from the account's part of the configuration, books nothing, but its machines are
// still there. Its record speaks for it.

// recorded returns the entry that a group's record gives it in this account, and whether the group is held.
func (b *books) recorded(ctx context.Context, name string) (e entry, held bool, err error) {
	record, err := records.Shelf{Store: b.store}.Open(ctx, name)
	if errors.Is(err, status.ErrNewer) || errors.Is(err, status.ErrDamaged) {
		// It must not stop the whole account, so whatever it booked stands.
		return b.Groups[name], false, nil
	}
	if err != nil {
		return entry{}, false, err
	}
	group := record.Books()
	if group.Settings != nil && group.Settings.Account == b.account {
		e = entry{Resources: group.Usage(), Record: group.Steps.ID, Number: group.Bookings.Count}
	}
	return e, group.Held, nil
}

// awaitEntries fails while a group has yet to book for the first time.
func (b *books) awaitEntries(ctx context.Context, names []string) error {
	for _, name := range names {
		if _, entered := b.Groups[name]; entered {
			continue
		}
		recorded, held, err := b.recorded(ctx, name)
		if err != nil {
			return err
		}
		if !held {
			return fmt.Errorf("group %s has not said yet how much of account %s it uses", name, b.account)
		}
		b.Groups[name] = recorded
	}
	return nil
}

// enterAbsent enters, once for each configuration, what the groups that it lacks have in the account: they may have left
// before it had limits.
func (b *books) enterAbsent(ctx context.Context) error {
	if _, searched := b.searched.Load(b.account); searched || b.entered {
		return nil
	}
	names, err := b.store.Names(ctx, store.Groups)
	if err != nil {
		return err
	}
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return b.accountOf(name) != "" }) {
		recorded, _, err := b.recorded(ctx, name)
		if err != nil {
			return err
		}
		if recorded.Nodes > b.Groups[name].Nodes {
			b.Groups[name] = recorded
		}
	}
	b.entered = true
	return nil
}

// dropForgotten frees the room of groups that have been forgotten, or have moved to another account. Either gives
// the record a new id or account, and a booking is sent only after its record is saved.
func (b *books) dropForgotten(ctx context.Context) error {
	if b.reviewed {
		return nil
	}
	for _, name := range b.absent() {
		switch recorded, _, err := b.recorded(ctx, name); {
		case err != nil:
			return err
		case recorded.Record == b.Groups[name].Record:
		case recorded.Nodes == 0:
			delete(b.Groups, name)
		default:
			b.Groups[name] = recorded
		}
	}
	b.reviewed = true
	return nil
}

// absent lists the groups that have nodes in the account, though the configuration does not put them there.
func (b *books) absent() (names []string) {
	for name, entry := range b.Groups {
		if entry.Nodes > 0 && b.accountOf(name) != b.account {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
