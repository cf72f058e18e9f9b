package gateway

import (
	"bytes"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"
)

const rereadInterval = time.Second

// rotating is a value made from files that may be replaced under a running program. While they cannot be used,
// as between the writes of a certificate and its key, the last good value stands.
type rotating[T any] struct {
	paths []string
	parse func(contents [][]byte) (T, error)
	log   zerolog.Logger

	mu       sync.Mutex
	value    T
	contents [][]byte
	readAt   time.Time
	// fault is the last one logged.
	fault string
}

func newRotating[T any](log zerolog.Logger, parse func([][]byte) (T, error), paths ...string) (*rotating[T], error) {
	r := &rotating[T]{paths: paths, parse: parse, log: log.With().Strs("files", paths).Logger()}
	_, err := r.read()
	return r, err
}

func (r *rotating[T]) current() T {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.readAt) < rereadInterval {
		return r.value
	}
	changed, err := r.read()
	switch {
	case err == nil:
		r.fault = ""
	case err.Error() != r.fault:
		r.fault = err.Error()
		r.log.Error().Err(err).Msg("cannot use the changed files; what they held before stays in force")
	}
	if changed {
		r.log.Info().Msg("reloaded")
	}
	return r.value
}

func (r *rotating[T]) read() (changed bool, err error) {
	r.readAt = time.Now()
	contents := make([][]byte, len(r.paths))
	for i, path := range r.paths {
		if contents[i], err = os.ReadFile(path); err != nil {
			return false, err
		}
	}
	if slices.EqualFunc(contents, r.contents, bytes.Equal) {
		return false, nil
	}
	value, err := r.parse(contents)
	if err != nil {
		return false, err
	}
	r.value, r.contents = value, contents
	return true, nil
}
