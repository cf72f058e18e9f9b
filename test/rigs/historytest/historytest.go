// Package historytest reads the history stream as it is stored, where a reader could hide a line that is there twice.
package historytest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/internal/base/packed"
	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/proctest"
)

// Stored is what the stream has of a group.
type Stored struct {
	Entries []events.HistoryEntry
	// Breaks counts the lines that do not follow the one before them.
	Breaks int
}

// Read reads a group of the default namespace.
func Read(ctx context.Context, conn *nats.Conn, group string) (stored Stored, err error) {
	query := jsapi.Query{Sequence: 1, NextFor: events.DefaultNamespace.HistorySubject(group)}
	var last time.Time
	for {
		message, err := jsapi.Get(ctx, jsapi.Conn{Conn: conn}, events.DefaultNamespace.HistoryStream(), query)
		if message == nil {
			return stored, err
		}
		for text := range bytes.Lines(message.Data) {
			line, entries, err := decode(text)
			if err != nil {
				return stored, fmt.Errorf("message %d of the history: %w", message.Sequence, err)
			}
			if !line.After.Equal(last) {
				stored.Breaks++
			}
			stored.Entries, last = append(stored.Entries, entries...), line.At
		}
		query.Sequence = message.Sequence + 1
	}
}

func decode(text []byte) (line status.HistoryLine, entries []events.HistoryEntry, err error) {
	if err = json.Unmarshal(text, &line); err == nil {
		text, err = packed.Unpack(line.Entries)
	}
	if err == nil {
		err = json.Unmarshal(text, &entries)
	}
	return line, entries, err
}

// Nodes has the node of each entry of a kind, sorted.
func (s Stored) Nodes(kind events.Change) (ids []string) {
	for _, entry := range s.Entries {
		if entry.Kind == kind {
			ids = append(ids, entry.Node)
		}
	}
	return sorted(ids)
}

func sorted(ids []string) []string { return slices.Sorted(slices.Values(ids)) }

// Await waits until the stream has each of these nodes created or removed once, and no others.
func Await(t testing.TB, conn *nats.Conn, group string, created, removed []string) (stored Stored) {
	t.Helper()
	var err error
	if proctest.Until(proctest.Context(t), func() bool {
		stored, err = Read(t.Context(), conn, group)
		return err == nil && slices.Equal(stored.Nodes(events.ChangeCreated), sorted(created)) && slices.Equal(stored.Nodes(events.ChangeRemoved), sorted(removed))
	}) != nil {
		t.Fatalf("the history of %s has created %v and removed %v, want %v and %v: %v", group,
			stored.Nodes(events.ChangeCreated), stored.Nodes(events.ChangeRemoved), sorted(created), sorted(removed), err)
	}
	return stored
}
