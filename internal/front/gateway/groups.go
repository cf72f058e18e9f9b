package gateway

import (
	"context"
	"errors"
	"net/http"

	"github.com/scaler/scaler/internal/directory"
	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
)

func (g *Gateway) getGroups(w http.ResponseWriter, r *http.Request, source string) error {
	return g.withNATS(r.Context(), func(ctx context.Context) error {
		statuses, err := g.client.Statuses(ctx)
		if err != nil {
			return err
		}
		views := make([]directory.View, len(statuses))
		for i, status := range statuses {
			views[i] = g.viewer(source).See(status)
		}
		reply(w, http.StatusOK, views)
		return nil
	})
}

func (g *Gateway) getGroup(w http.ResponseWriter, r *http.Request, source string) error {
	group, err := groupOf(r)
	if err != nil {
		return err
	}
	return g.withNATS(r.Context(), func(ctx context.Context) error {
		status, err := g.client.Status(ctx, group)
		if errors.Is(err, client.ErrUnknownGroup) {
			return unknownGroup(group)
		}
		if err == nil {
			reply(w, http.StatusOK, g.viewer(source).See(status))
		}
		return err
	})
}

func (g *Gateway) viewer(source string) directory.Viewer {
	return directory.Viewer{Source: source, Confined: g.PrivateClaims}
}

func groupOf(r *http.Request) (string, error) {
	group := r.PathValue("group")
	if err := events.ValidateGroup(group); err != nil {
		return "", problemf(http.StatusNotFound, "%v", err)
	}
	return group, nil
}

func (g *Gateway) requireGroup(ctx context.Context, group string) error {
	known, err := g.directory.Known(ctx, group)
	if err == nil && !known {
		return unknownGroup(group)
	}
	return err
}

func unknownGroup(group string) error {
	return problemf(http.StatusNotFound, "no worker has served a group named %q; GET /v1/groups lists the groups", group)
}
