package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/scalertest"
	"github.com/scaler/scaler/test/rigs/proctest"
)

func TestANodeGetsItsClaimsFileAndNoOther(t *testing.T) {
	env := scalertest.Start(t, scalertest.Options{Workers: -1})
	ctx, dir := proctest.Context(t), filepath.Join(t.TempDir(), "secrets")
	proctest.Must(t, os.Mkdir(dir, 0o700))
	for _, name := range []string{"job-812", "../outside"} {
		proctest.Must(t, os.WriteFile(filepath.Join(dir, name), []byte("s3cret"), 0o600))
	}
	go func() { _ = serve(ctx, env.Conn, "ci", "web", dir) }()
	for claim, want := range map[string]string{"job-812": "s3cret", "job-813": "", "../outside": ""} {
		question, err := json.Marshal(events.BootstrapRequest{Claim: claim})
		proctest.Must(t, err)
		var reply *nats.Msg
		proctest.Must(t, proctest.Until(ctx, func() bool {
			reply, err = env.Conn.RequestWithContext(ctx, "scale.bootstrap.ci.web", question)
			return err == nil
		}))
		if failed := reply.Header.Get("Nats-Service-Error") != ""; string(reply.Data) != want || failed != (want == "") {
			t.Errorf("%s got %q with %v", claim, reply.Data, reply.Header)
		}
	}
}
