package embedded

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

const (
	diskCheckInterval = 500 * time.Millisecond
	// leastRoom is what the disk must take before the server is started on it: a file of 8 MiB for each stream.
	leastRoom = 32 << 20
)

// Keep mends the server until ctx ends. After one failed write, nats-server takes no other until it is restarted.
// So Keep stops it, waits until the disk has room, and starts it again.
func (s *Server) Keep(ctx context.Context) error {
	log := s.options.Logger
	for {
		select {
		case <-ctx.Done():
			return nil
		case fault := <-s.wrecked:
			s.down.Store(true)
			log.Error().Err(fault).Str("dataDir", s.options.Dir).Msgf("the embedded NATS cannot write; it starts again once its disk takes %d MiB", leastRoom>>20)
		}
		s.mu.Lock()
		s.halt()
		s.mu.Unlock()
		for room := false; !room; room = s.hasRoom() {
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(diskCheckInterval):
			}
		}
		// Whatever else the old server said is dealt with too.
		select {
		case <-s.wrecked:
		default:
		}
		if err := s.Restart(); err != nil {
			return fmt.Errorf("restart after a failed write: %w", err)
		}
		s.down.Store(false)
		log.Info().Msg("the embedded NATS is up again")
	}
}

// Down reports whether [Server.Keep] is waiting for the disk.
func (s *Server) Down() bool { return s.down.Load() }

func (s *Server) hasRoom() bool {
	name := filepath.Join(s.options.Dir, "room.tmp")
	defer func() { _ = os.Remove(name) }()
	file, err := os.Create(name)
	if err != nil {
		return false
	}
	_, err = file.Write(make([]byte, leastRoom))
	return errors.Join(err, file.Sync(), file.Close()) == nil
}
