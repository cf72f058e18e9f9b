package store

import (
	"context"
	"fmt"

	"github.com/scaler/scaler/internal/broker/jsapi"
)

// Delete removes one revision of a record. A later one stays.
func (s *Store) Delete(ctx context.Context, kind Kind, name string, revision Revision) error {
	if err := jsapi.Purge(ctx, s.Conn, s.StateStream(), s.Subject(kind, name), revision.Sequence+1); err != nil {
		return fmt.Errorf("delete %s record %s: %w", kind, name, err)
	}
	if revision.parted {
		s.dropParts(ctx, kind, name, revision.Sequence)
	}
	return nil
}
