package client

import (
	"context"

	"github.com/scaler/scaler/pkg/events"
)

// Groups lists the groups that are served now or were before.
func (c *Client) Groups(ctx context.Context) ([]string, error) {
	return readState(ctx, c, anyCall, c.reader.Names)
}

// Status says what size a group is, and why. It returns [ErrUnknownGroup] for one that was never served.
func (c *Client) Status(ctx context.Context, group string) (events.Status, error) {
	if err := checkGroup(group); err != nil {
		return events.Status{}, err
	}
	return readState(ctx, c, getCall, func(ctx context.Context) (events.Status, error) { return c.reader.Status(ctx, group) })
}

// Statuses returns the status of every group.
func (c *Client) Statuses(ctx context.Context) ([]events.Status, error) {
	return readState(ctx, c, anyCall, c.reader.Statuses)
}

// The calls to the state stream that a read cannot do without, as their subjects have them before its name.
const (
	anyCall = ""
	getCall = "MSG.GET."
)

func readState[T any](ctx context.Context, c *Client, needed string, read func(context.Context) (T, error)) (value T, err error) {
	err = c.conn.Persist(ctx, needed+c.store.StateStream(), func(ctx context.Context) (err error) {
		value, err = read(ctx)
		return err
	})
	c.stateAccess.learn(err)
	return value, err
}
