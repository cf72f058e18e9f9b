package history

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/scaler/scaler/pkg/events"
)

// errEnough ends a scan that has not failed.
var errEnough = errors.New("enough")

// Size is what a line says of its group, from At on.
type Size struct {
	At     time.Time `json:"at"`
	Target int       `json:"target"`
	Ready  int       `json:"ready"`
}

// Sizes visits a group's lines in a window, oldest first, beginning with the last one before it if that is kept.
// Within a gap the size is not known.
func (r *Reader) Sizes(ctx context.Context, group string, since, until time.Time, visit func(Size)) (gaps []events.HistoryGap, err error) {
	scope := Scope{Groups: []string{group}, Since: since, Until: until}
	err = r.eachBook(ctx, scope, nil, func(b *book) error {
		var before *Size
		begin := func() {
			if before != nil {
				visit(*before)
			}
			before = nil
		}
		defer begin()
		err := b.scan(ctx, since, func(run []byte) error {
			for raw := range bytes.Lines(run) {
				var size Size
				switch err := json.Unmarshal(raw, &size); {
				case err != nil:
					return b.damaged(err)
				case b.tooNew(size.At) || scope.endsBy(size.At):
					return errEnough
				case size.At.Before(since):
					before = &size
				default:
					begin()
					visit(size)
				}
			}
			return nil
		}, func(g gap) error {
			gaps = append(gaps, g.HistoryGap)
			return nil
		})
		if errors.Is(err, errEnough) {
			return nil
		}
		return err
	})
	return gaps, err
}
