package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/scaler/scaler/pkg/events"
)

// caller sends one group's or pool's requests, and waits for their results. Now and then it sends an old one again.
type caller struct {
	name    string
	out     *publisher
	results *results
	random  *rand.Rand

	sent []sent
}

func (c *caller) send(ctx context.Context, request events.Request) (id string, err error) {
	request.ID = fmt.Sprint("r", len(c.sent)+1)
	entry := sent{Request: request, At: time.Now()}
	if err := c.out.send(ctx, c.name, request); err != nil {
		return "", err
	}
	if c.sent = append(c.sent, entry); c.random.IntN(3) == 0 {
		err = c.out.resend(ctx, c.name, pick(c.random, c.sent).Request)
	}
	return request.ResultID(), err
}

func (c *caller) wait(ctx context.Context, id string) (result events.Result, err error) {
	err = await(ctx, "the result of "+id, func() (answered bool) {
		result, answered = c.results.get(c.name, id)
		return answered
	})
	return result, err
}

func (c *caller) ask(ctx context.Context, request events.Request) (events.Result, error) {
	id, err := c.send(ctx, request)
	if err != nil {
		return events.Result{}, err
	}
	return c.wait(ctx, id)
}
