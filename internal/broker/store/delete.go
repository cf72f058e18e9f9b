package store

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// Delete removes one revision of a record. A later one stays.
func (s *Store) Delete(ctx context.Context, kind Kind, name string, revision Revision) error {
	stream, err := s.js.Stream(ctx, s.StateStream())
	if err == nil {
		err = s.Conn.UnlessDenied(ctx, "PURGE."+s.StateStream(), func(ctx context.Context) error {
			return stream.Purge(ctx, jetstream.WithPurgeSubject(s.Subject(kind, name)), jetstream.WithPurgeSequence(revision.Sequence+1))
		})
	}
	if err != nil {
		return fmt.Errorf("delete %s record %s: %w", kind, name, err)
	}
	if revision.parted {
		s.dropParts(ctx, kind, name, revision.Sequence)
	}
	return nil
}
