//go:build integration

package deploy

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/scaler/scaler/internal/front/autoscaler/pb"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/secured/securednats"
)

// startGateway moves the gateway's listeners to loopback, and leaves their addresses in its variables.
func (h *host) startGateway(t *testing.T, c container) proctest.Worker {
	t.Helper()
	for _, name := range []string{"SCALER_LISTEN", "SCALER_GRPC_LISTEN", "SCALER_NODE_LISTEN"} {
		if strings.HasPrefix(c.env[name], ":") {
			c.env[name] = fmt.Sprintf("127.0.0.1:%d", proctest.FreePort(t))
		}
	}
	command := proctest.Command{Path: proctest.Program(t, c.command[0]), Args: c.command[1:], Env: h.environment(t, c)}
	return proctest.Worker{Process: proctest.Start(t, command), Address: c.env["SCALER_LISTEN"]}
}

// addThroughGateway adds a node to the demo group with the token of make-secrets, and expects the group to reach a size.
func (h *host) addThroughGateway(t *testing.T, c container, size int) {
	t.Helper()
	// The operator's rights must also do for the autoscaler.
	c.env["SCALER_GRPC_LISTEN"] = ":8086"
	gateway := h.startGateway(t, c)
	for _, path := range append(c.probes, "/readyz") {
		proctest.Must(t, gateway.WaitStatus(proctest.Context(t), path, http.StatusOK))
	}
	proctest.Must(t, gateway.WaitStatus(proctest.Context(t), "/v1/groups", http.StatusUnauthorized))

	request, err := http.NewRequestWithContext(proctest.Context(t), http.MethodPost,
		"http://"+gateway.Address+"/v1/groups/demo/requests?wait=60s", strings.NewReader(`{"action":"add","count":1}`))
	proctest.Must(t, err)
	request.Header.Set("Authorization", "Bearer "+strings.Fields(read(t, h.secrets, "tokens.yaml"))[1])
	response, err := http.DefaultClient.Do(request)
	proctest.Must(t, err)
	defer response.Body.Close()
	var result events.Result
	proctest.Must(t, json.NewDecoder(response.Body).Decode(&result))
	if result.Outcome != events.Completed || result.TargetAfter != size {
		t.Fatalf("the gateway answered %s, %+v; want a target of %d", response.Status, result, size)
	}

	target, err := dialProvider(t, c, insecure.NewCredentials()).NodeGroupTargetSize(proctest.Context(t), &pb.GroupQuery{Id: "demo"})
	if int(target.GetSize()) != size {
		t.Errorf("the autoscaler is told a target of %d, want %d: %v", target.GetSize(), size, err)
	}
	gateway.Terminate(t)
}

func dialProvider(t *testing.T, c container, login credentials.TransportCredentials) pb.CloudProviderClient {
	t.Helper()
	conn, err := grpc.NewClient("passthrough:///"+c.env["SCALER_GRPC_LISTEN"], grpc.WithTransportCredentials(login))
	proctest.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return pb.NewCloudProviderClient(conn)
}

// expectSecuredGateway runs the gateway of everything.yaml, with no NATS, and reaches both of its ports over TLS.
func expectSecuredGateway(t *testing.T, n namespace, pod object) {
	t.Helper()
	authority := securednats.NewAuthority(t)
	pair := authority.Issue(t, "gateway")
	n.cluster.Kubectl(t, "create", "secret", "generic", "authority", "--namespace", n.name, "--from-file=ca.crt="+authority.File)
	n.cluster.Kubectl(t, "create", "secret", "generic", "gateway", "--namespace", n.name,
		"--from-file="+pair.Cert+","+pair.Key, "--from-literal=tokens.yaml={}")
	n.cluster.Kubectl(t, "create", "secret", "generic", "connectors", "--namespace", n.name, "--from-literal=gitea.token=dummy")
	c := n.unpack(t, pod)
	if c.env["SCALER_NATS_USER"] != "operator" || c.env["SCALER_NATS_CREDS"] != "" || c.env["SCALER_NATS_CA"] == "" ||
		c.env["SCALER_GRPC_GROUPS"] != "k8s-*,office" || pod.Spec.AutomountServiceAccountToken {
		t.Errorf("the gateway has a Kubernetes token, or the wrong variables: %v", c.env)
	}
	c.env["SCALER_NATS_URL"] = fmt.Sprintf("tls://127.0.0.1:%d", proctest.FreePort(t))
	gateway := newHost(t.TempDir()).startGateway(t, c)

	certificate, err := tls.LoadX509KeyPair(pair.Cert, pair.Key)
	proctest.Must(t, err)
	secure := &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{certificate}}
	secure.RootCAs.AppendCertsFromPEM([]byte(read(t, authority.File)))
	kubelet, probe := http.Client{Transport: &http.Transport{TLSClientConfig: secure}}, pod.Spec.Containers[0].LivenessProbe.HTTPGet
	proctest.Must(t, proctest.Until(proctest.Context(t), func() bool {
		response, err := kubelet.Get(probe.Scheme + "://" + gateway.Address + probe.Path)
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	}))
	_, err = dialProvider(t, c, credentials.NewTLS(secure)).Cleanup(proctest.Context(t), &emptypb.Empty{})
	proctest.Must(t, err)
	proctest.Must(t, proctest.Until(proctest.Context(t), func() bool { return strings.Count(gateway.Stderr(), "running a connector") == 2 }))
}
