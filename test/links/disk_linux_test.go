package links

import (
	"fmt"
	"net/http"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/scaler/scaler/test/rigs/proctest"
)

func TestTheEmbeddedServerRecoversFromAFullDisk(t *testing.T) {
	t.Parallel()
	publisher := proctest.Program(t, "scaler-publisher")
	ctx, dir, port := proctest.Context(t), t.TempDir(), proctest.FreePort(t)
	worker := proctest.StartWorker(t, proctest.Command{Args: []string{"--data-dir", dir, "--embedded-port", strconv.Itoa(port)}})
	proctest.Must(t, worker.WaitReady(ctx))
	add := func(id string) {
		proctest.Run(t, 0, proctest.Command{Path: publisher, Args: []string{
			"add", "demo", "1", "--id", id, "--wait", "--nats-url", fmt.Sprint("127.0.0.1:", port), "--nats-timeout", proctest.Patience.String(),
		}})
	}
	add("before")

	// A limit of no bytes on the size of files fails each write as a full disk does, and needs no privilege.
	var room unix.Rlimit
	proctest.Must(t, unix.Prlimit(worker.PID(), unix.RLIMIT_FSIZE, nil, &room))
	proctest.Must(t, unix.Prlimit(worker.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Max: room.Max}, nil))
	proctest.Must(t, worker.WaitStatus(ctx, "/healthz", http.StatusServiceUnavailable))
	proctest.Must(t, unix.Prlimit(worker.PID(), unix.RLIMIT_FSIZE, &room, nil))
	proctest.Must(t, worker.WaitStatus(ctx, "/healthz", http.StatusOK))

	add("before")
	add("after")
	if nodes, err := proctest.NodeFiles(dir+"/nodes", "demo"); len(nodes) != 2 {
		t.Errorf("the nodes are %v: %v", nodes, err)
	}
	worker.Terminate(t)
}
