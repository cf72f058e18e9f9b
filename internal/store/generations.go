package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const generationsKey = "scaler.generations"

// Generations are the creation times that the requests stream has had, oldest first. A restore gives the stream a
// new one but keeps its metadata, where they are listed, so a request that names no id keeps the one it was given.
type Generations []time.Time

// GenerationsOf reads them from a description of the stream.
func GenerationsOf(info *jetstream.StreamInfo) Generations {
	var generations Generations
	for field := range strings.FieldsSeq(info.Config.Metadata[generationsKey]) {
		if nanos, err := strconv.ParseInt(field, 10, 64); err == nil {
			generations = append(generations, time.Unix(0, nanos))
		}
	}
	if !slices.ContainsFunc(generations, info.Created.Equal) {
		generations = append(generations, info.Created)
	}
	return generations
}

// at is the generation in which a message was stored.
func (g Generations) at(stored time.Time) time.Time {
	for _, created := range slices.Backward(g) {
		if !created.After(stored) {
			return created
		}
	}
	return g[0]
}

// noteGeneration lists the stream's present creation time in its metadata, if that lacks it.
func (s *Store) noteGeneration(ctx context.Context, info *jetstream.StreamInfo) (*jetstream.StreamInfo, error) {
	var fields []string
	for _, created := range GenerationsOf(info) {
		fields = append(fields, strconv.FormatInt(created.UnixNano(), 10))
	}
	listed := strings.Join(fields, " ")
	if info.Config.Metadata[generationsKey] == listed {
		return info, nil
	}
	config := info.Config
	config.Metadata = map[string]string{}
	maps.Copy(config.Metadata, info.Config.Metadata)
	config.Metadata[generationsKey] = listed
	if _, err := s.js.UpdateStream(ctx, config); err != nil {
		return nil, fmt.Errorf("update stream %s: %w", config.Name, err)
	}
	return s.Info(ctx, config.Name)
}
