package gateway

import (
	"bytes"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/base/userfile"
)

const rereadInterval = time.Second

// rotating is a value made from files that may be replaced under a running program. While they cannot be used,
// as between the writes of a certificate and its key, the last good value stands.
type rotating[T any] struct {
	paths    []string
	limitMiB int
	parse    func(contents [][]byte) (T, error)
	log      zerolog.Logger

	mu    sync.Mutex
	value T
	// contents and parseErr are those of the last read, so that a bad file is parsed once.
	contents [][]byte
	parseErr error
	readAt   time.Time
	// fault is the last one logged.
	fault string
}

func newRotating[T any](log zerolog.Logger, parse func([][]byte) (T, error), limitMiB int, paths ...string) (*rotating[T], error) {
	r := &rotating[T]{paths: paths, limitMiB: limitMiB, parse: parse, log: log.With().Strs("files", paths).Logger()}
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
		if contents[i], err = userfile.Read(path, r.limitMiB); err != nil {
			return false, err
		}
	}
	if slices.EqualFunc(contents, r.contents, bytes.Equal) {
		return false, r.parseErr
	}
	value, err := r.parse(contents)
	if r.contents, r.parseErr = contents, err; err == nil {
		r.value = value
	}
	return err == nil, err
}
