// Package github is the connector's protocol for a GitHub Actions runner scale set.
package github

import (
	"context"
	"errors"

	"github.com/scaler/scaler/internal/front/connector"
)

// System is one scale set.
type System struct{ scope scope }

// New checks the options, and contacts nothing.
func New(o Options) (*System, error) {
	s, err := o.check()
	if err != nil {
		return nil, err
	}
	return &System{scope: s}, nil
}

func (*System) Demand(context.Context) (int, error) { return 0, errors.ErrUnsupported }
func (*System) Runners(context.Context, string) ([]connector.Runner, error) {
	return nil, errors.ErrUnsupported
}
func (*System) Register(context.Context, string) ([]byte, error) { return nil, errors.ErrUnsupported }
func (*System) Remove(context.Context, connector.Runner) error   { return errors.ErrUnsupported }
func (*System) Check(context.Context) error                      { return errors.ErrUnsupported }
func (*System) Listen(context.Context, func())                   {}
