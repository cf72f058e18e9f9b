package gateway

import (
	"context"
	"errors"
	"net/http"

	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
)

func (g *Gateway) getGroups(w http.ResponseWriter, r *http.Request, source string) error {
	return g.withNATS(r.Context(), func(ctx context.Context) error {
		statuses, err := g.client.Statuses(ctx)
		if err != nil {
			return err
		}
		shown := make([]status.Shown, len(statuses))
		for i, described := range statuses {
			shown[i] = g.viewer(source).See(described)
		}
		reply(w, http.StatusOK, shown)
		return nil
	})
}

func (g *Gateway) getGroup(w http.ResponseWriter, r *http.Request, source string) error {
	group, err := groupOf(r)
	if err != nil {
		return err
	}
	return g.withNATS(r.Context(), func(ctx context.Context) error {
		described, err := g.client.Status(ctx, group)
		if errors.Is(err, client.ErrUnknownGroup) {
			return unknownGroup(group)
		}
		if err == nil {
			reply(w, http.StatusOK, g.viewer(source).See(described))
		}
		return err
	})
}

func (g *Gateway) viewer(source string) status.Viewer {
	return status.Viewer{Source: source, Confined: g.PrivateClaims}
}

func groupOf(r *http.Request) (string, error) {
	group := r.PathValue("group")
	if err := events.ValidateGroup(group); err != nil {
		return "", problemf(http.StatusNotFound, "%v", err)
	}
	return group, nil
}

func (g *Gateway) requireGroup(ctx context.Context, group string) error {
	known, err := g.reader.Known(ctx, group)
	if err == nil && !known {
		return unknownGroup(group)
	}
	return err
}

// readGroup is empty for a group whose worker is about to write its first status.
func (g *Gateway) readGroup(ctx context.Context, name string, tables ...status.TableName) (*status.Group, error) {
	group, err := g.reader.Group(ctx, name, tables...)
	if errors.Is(err, status.ErrUnknownGroup) {
		return nil, unknownGroup(name)
	}
	return group, err
}

func unknownGroup(group string) error {
	return problemf(http.StatusNotFound, "no worker has served a group named %q; GET /v1/groups lists the groups", group)
}
