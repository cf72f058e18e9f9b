package store

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/scaler/scaler/internal/broker/jsapi"
)

// ErrUnfit means that a stream has a setting which breaks a promise, and which could not be changed.
var ErrUnfit = errors.New("a stream's settings would break a promise")

// repair makes changes, which apply to config, in one update. If none is vital, a refusal is no failure.
func (u *upkeep) repair(ctx context.Context, info *jetstream.StreamInfo, config *jetstream.StreamConfig, changes []change) (*jetstream.StreamInfo, error) {
	var settings []string
	vital := false
	for _, c := range changes {
		switch {
		case c.apply != nil:
			c.apply()
			settings, vital = append(settings, c.setting), vital || c.vital
		case c.vital:
			return nil, fmt.Errorf("%w: %s needs {%s}, which only a new stream can have; see docs/nats.md", ErrUnfit, config.Name, c.setting)
		default:
			u.found.Advice = append(u.found.Advice, fmt.Sprintf("%s would be better with {%s}, which only a new stream can have", config.Name, c.setting))
		}
	}
	if len(settings) == 0 {
		return info, nil
	}
	described := "{" + strings.Join(settings, ", ") + "}"
	if _, refused := u.refused.Load(config.Name + described); refused && !vital {
		return info, nil
	}

	err := u.Conn.UnlessDenied(ctx, "STREAM.UPDATE."+config.Name, func(ctx context.Context) error {
		_, err := u.js.UpdateStream(ctx, *config)
		return err
	})
	switch {
	case err == nil:
		u.found.Repairs = append(u.found.Repairs, config.Name+" now has "+described)
		return u.Info(ctx, config.Name)
	case vital:
		return nil, fmt.Errorf("%w: %s needs %s, and this worker could not update it: %w", ErrUnfit, config.Name, described, err)
	case !isRefusal(err):
		return nil, fmt.Errorf("update stream %s: %w", config.Name, err)
	}
	u.refused.Store(config.Name+described, true)
	u.found.Advice = append(u.found.Advice, fmt.Sprintf("%s would be better with %s, and this worker could not update it: %v", config.Name, described, err))
	return info, nil
}

// isRefusal tells NATS's no from its having no answer for now.
func isRefusal(err error) bool {
	refusal, answered := errors.AsType[*jetstream.APIError](err)
	return jsapi.Denied(err) || (answered && refusal.Code != http.StatusServiceUnavailable)
}
