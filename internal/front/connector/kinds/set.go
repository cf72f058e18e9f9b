package kinds

import (
	"context"
	"errors"
	"net/http"
	"sync"

	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/front/connector"
	"github.com/scaler/scaler/internal/front/connector/gitea"
	"github.com/scaler/scaler/internal/front/connector/slurm"
	"github.com/scaler/scaler/pkg/client"
)

// Set is the connectors of one file.
type Set struct {
	members []*member
	scaler  *client.Client
}

type member struct {
	connector.Settings
	log           zerolog.Logger
	webhookSecret connector.SecretFile
	system        connector.System
	ci            *connector.Connector
	// slurm takes the place of those two, since Slurm's own programs make its claims.
	slurm *slurm.Machines
}

// Attach gives the connectors their scaler. It comes before any other method.
func (s *Set) Attach(scaler *client.Client) {
	s.scaler = scaler
	for _, m := range s.members {
		if m.system != nil {
			m.ci = connector.New(m.Settings, m.system, scaler, m.log)
		}
	}
}

// Run works until ctx ends. A connector that cannot work says why, and stops no other.
func (s *Set) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, m := range s.members {
		running.Go(func() {
			m.log.Info().Str("kind", m.Kind).Str("group", m.Group).Msg("running a connector")
			if err := m.run(ctx, s.scaler); err != nil {
				m.log.Error().Err(err).Msg("the connector is off")
			}
		})
	}
	running.Wait()
}

func (m *member) run(ctx context.Context, scaler *client.Client) error {
	if m.ci != nil {
		return m.ci.Run(ctx)
	}
	return m.slurm.Serve(ctx, scaler)
}

// Check names what is wrong with each connector, and returns the names of those that are well.
func (s *Set) Check(ctx context.Context) (well []string, err error) {
	faults := make([]error, len(s.members))
	var checking sync.WaitGroup
	for i, m := range s.members {
		checking.Go(func() {
			if m.ci != nil {
				faults[i] = about(m.Name, m.ci.Check(ctx))
			} else {
				faults[i] = about(m.Name, m.slurm.Check(ctx, s.scaler))
			}
		})
	}
	checking.Wait()
	for i, m := range s.members {
		if faults[i] == nil {
			well = append(well, m.Name)
		}
	}
	return well, errors.Join(faults...)
}

// Webhook prompts the named connector, and reports whether it takes webhooks and this one has its signature.
func (s *Set) Webhook(name string, r *http.Request) bool {
	for _, m := range s.members {
		if m.Name != name || m.webhookSecret == "" {
			continue
		}
		if secret, err := m.webhookSecret.Read(); err == nil && gitea.Signed(r, secret) {
			m.ci.Prompt()
			return true
		}
	}
	return false
}
