package slurm

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/scaler/scaler/internal/base/userfile"
	"github.com/scaler/scaler/internal/front/connector"
	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
)

// Machines is the gateway's part: it tells Slurm's machines their names, and answers their drains.
type Machines struct {
	Groups []string
	Source string
	// MungeKey, if set, goes only to these machines, and not to those of a pool that run other people's jobs.
	MungeKey connector.SecretFile
	Log      zerolog.Logger
}

// Key is the munge key in base64, or empty.
func (m *Machines) Key() (string, error) {
	if m.MungeKey == "" {
		return "", nil
	}
	key, err := userfile.Read(string(m.MungeKey), userfile.MaxCredentialMiB)
	if err != nil {
		return "", fmt.Errorf("mungeKeyFile: %w", err)
	}
	return base64.StdEncoding.EncodeToString(key), nil
}

// Serve works until ctx ends, or NATS refuses a subject.
func (m *Machines) Serve(ctx context.Context, scaler *client.Client) error {
	serving, ctx := errgroup.WithContext(ctx)
	for _, group := range m.Groups {
		serving.Go(func() error {
			return connector.Answer(ctx, connector.Settings{Name: m.Source, Group: group, Kind: "slurm"}, scaler, m.bootstrap,
				func(ctx context.Context, request events.DrainRequest) events.DrainReply {
					return drain(ctx, scaler, group, request)
				})
		})
	}
	return serving.Wait()
}

// Check names the groups that cannot be read.
func (m *Machines) Check(ctx context.Context, scaler *client.Client) (faults error) {
	for _, group := range m.Groups {
		if _, err := scaler.Status(ctx, group); err != nil {
			faults = errors.Join(faults, fmt.Errorf("group %s: %w", group, err))
		}
	}
	return faults
}

func (m *Machines) bootstrap(_ context.Context, request events.BootstrapRequest) ([]byte, error) {
	key, err := m.Key()
	if err != nil {
		m.Log.Warn().Err(err).Msg("a machine gets no name, and will ask again")
	}
	return []byte(request.Claim + "\n" + key + "\n"), err
}

// drain agrees once Slurm has powered the node down, which ends its claim. The name may have a new claim by then.
func drain(ctx context.Context, scaler *client.Client, group string, request events.DrainRequest) events.DrainReply {
	if request.Action == events.Drain && request.Cause != events.CauseReleased {
		status, err := scaler.Status(ctx, group)
		if err != nil {
			return events.DrainReply{Status: events.Draining, Message: err.Error()}
		}
		if slices.ContainsFunc(status.Claims, func(c events.ClaimStatus) bool { return c.Source == request.Source && c.Name == request.Claim }) {
			return events.DrainReply{Status: events.Refused, Message: "Slurm has " + request.Claim + " powered up"}
		}
	}
	return events.DrainReply{Status: events.Drained}
}
