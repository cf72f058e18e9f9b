package slurm

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/scaler/scaler/internal/front/connector"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/scalertest"
	"github.com/scaler/scaler/test/rigs/proctest"
)

func TestEachGroupsMachinesGetTheirNamesAndGoOnlyOnceReleased(t *testing.T) {
	t.Parallel()
	env := scalertest.Start(t, scalertest.Options{Config: `
accounts: {dev: {provider: local, dir: ./nodes}}
defaults: {max: 5, pollInterval: 20ms, retry: {initial: 50ms, max: 100ms}, drain: {via: nats}}
groups: {cpu: {}, gpu: {}}
pools: {any: {groups: [cpu]}}`})
	ctx, key := proctest.Context(t), filepath.Join(env.Dir, "munge.key")
	proctest.Must(t, os.WriteFile(key, []byte("\xff key\n"), 0o600))
	machines := &Machines{Groups: []string{"any", "gpu"}, Source: "slurm", MungeKey: connector.SecretFile(key)}
	go func() { _ = machines.Serve(ctx, env.Client) }() // nothing below happens without it
	for group, member := range map[string]string{"any": "cpu", "gpu": "gpu"} {
		// The refused removal may have begun a replacement. Without check-in, nothing tells the connector that it is unused.
		go func() {
			_ = env.Client.ServeDrain(ctx, member, func(_ context.Context, request events.DrainRequest) (reply events.DrainReply) {
				if request.Source == "" {
					reply.Status = events.Drained
				}
				return reply
			})
		}()
		do := func(group string, request events.Request) events.Result {
			request.Source = "slurm"
			result, err := env.Client.Do(ctx, group, request)
			proctest.Must(t, err)
			return result
		}
		node := []string{do(group, events.Request{Action: events.Claim, Name: "c1", Count: 1}).Nodes[0].ID}
		question, _ := json.Marshal(events.BootstrapRequest{Claim: "c1"})
		proctest.Must(t, proctest.Until(ctx, func() bool {
			reply, err := env.Conn.RequestWithContext(ctx, "scale.bootstrap."+group+".slurm", question)
			return err == nil && string(reply.Data) == "slurm\nc1\n/yBrZXkK\n"
		}))
		if result := do(member, events.Request{Action: events.Remove, Nodes: node}); result.Reason != events.Blocked {
			t.Errorf("removing the machine of a live claim: %+v", result)
		}
		do(group, events.Request{Action: events.Release, Name: "c1"})
		proctest.Must(t, proctest.Until(ctx, func() bool {
			left, err := proctest.NodeFiles(filepath.Join(env.Dir, "nodes"), member)
			return err == nil && len(left) == 0
		}))
	}
}
