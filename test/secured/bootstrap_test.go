package secured

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/secured/securednats"
)

func TestATeamAnswersForItsOwnNodesAlone(t *testing.T) {
	t.Parallel()
	c := securednats.Start(t, "batch")
	web, heard := c.Connect(t, securednats.Web), make(chan *nats.Msg, 4096)
	for _, subject := range []string{"_INBOX.>", "_web.>", "scale.bootstrap.*.web"} {
		_, err := web.ChanSubscribe(subject, heard)
		proctest.Must(t, errors.Join(err, web.Flush()))
	}
	answer := func(team, source string) error {
		scaler, err := client.New(c.Connect(t, team), client.Options{})
		if err != nil {
			return err
		}
		return scaler.ServeBootstrap(t.Context(), "ci", source, func(context.Context, events.BootstrapRequest) ([]byte, error) {
			return []byte(team + "-only"), nil
		})
	}
	if err := answer(securednats.Web, "batch"); !errors.Is(err, nats.ErrPermissionViolation) {
		t.Errorf("web answering for batch: %v", err)
	}
	gateway := c.Connect(t, securednats.Operator)
	for _, team := range []string{"batch", securednats.Web} {
		go func() { _ = answer(team, team) }()
		eventually(t, team+" to answer", func() bool {
			reply, err := gateway.Request("scale.bootstrap.ci."+team, []byte(`{"claim":"`+team+`-only"}`), nats.DefaultTimeout)
			return err == nil && string(reply.Data) == team+"-only"
		})
	}

	for _, subject := range []string{"scale.bootstrap.ci.batch", "scale.bootstrap.*.*", "scale.bootstrap.>", "scale.node.ci", "scale.gateway", "_R_.>"} {
		_, err := web.SubscribeSync(subject)
		expectRefused(t, web, subject, err)
	}
	for _, subject := range []string{"scale.bootstrap.ci.batch", "scale.bootstrap.ci.web", "scale.node.ci", "scale.gateway", gateway.NewRespInbox()} {
		expectRefused(t, web, subject, web.Publish(subject, nil))
	}
	if len(heard) == 0 {
		t.Error("web did not even hear of its own node")
	}
	for len(heard) > 0 {
		if message := <-heard; strings.Contains(string(message.Data), secret) {
			t.Errorf("web overheard %s: %s", message.Subject, message.Data)
		}
	}
}
