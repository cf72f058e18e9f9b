// Package fence carries a worker's right to act along with a provider call, so that it can be checked once more
// when a request is about to leave.
package fence

import "context"

type key struct{}

// With gives a call its fence, which may wait, and fails if nothing more may be sent.
func With(ctx context.Context, await func(context.Context) error) context.Context {
	return context.WithValue(ctx, key{}, await)
}

// Await passes the call's fence, if it has one.
func Await(ctx context.Context) error {
	if await, fenced := ctx.Value(key{}).(func(context.Context) error); fenced {
		return await(ctx)
	}
	return nil
}
