package main

import (
	"context"
	"io"
	"testing"
)

func TestBridgeWarnsUnlessItsGroupsAreNamed(t *testing.T) {
	t.Parallel()
	s := start(t)
	for flag, warns := range map[string]bool{"--grpc-source=ca": true, "--grpc-groups=demo": false, "--grpc-groups=*": false} {
		ctx, stop := context.WithCancel(t.Context())
		var log transcript
		ended := make(chan int, 1)
		go func() {
			ended <- s.execute(ctx, io.Discard, &log, "serve", "--listen=127.0.0.1:0", "--grpc-listen=127.0.0.1:0", flag)
		}()
		eventually(t, "it serves", log.has("serving http://"))
		stop()
		if code := <-ended; code != 0 || log.has("without --grpc-groups")() != warns {
			t.Errorf("with %s: exit %d, and want a warning: %v\n%s", flag, code, warns, &log.text)
		}
	}
}
