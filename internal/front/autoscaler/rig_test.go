package autoscaler

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/front/autoscaler/pb"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/scalertest"
	"github.com/scaler/scaler/test/rigs/fakecloud"
)

const (
	pool     = "pool"
	patience = time.Minute

	// patient retries a sold-out launch for as long as a test lasts.
	patient = "retry: {initial: 10ms, max: 50ms, attempts: 1000}"
	hasty   = "retry: {initial: 10ms, max: 50ms, attempts: 1}"
)

var empty = &emptypb.Empty{}

// rig is one worker and two gateways. Tests make changes through the first.
type rig struct {
	*scalertest.Env
	t        *testing.T
	cloud    *fakecloud.Cloud
	gateways []pb.CloudProviderClient
	ca       pb.CloudProviderClient
}

// startPool serves one group with these settings.
func startPool(t *testing.T, mode fakecloud.Mode, settings string) *rig {
	t.Helper()
	return startRig(t, fakecloud.New(mode), "  pool: {spec: {instanceType: small}, "+settings+"}", Options{})
}

func startRig(t *testing.T, cloud *fakecloud.Cloud, groups string, options Options) *rig {
	t.Helper()
	r := &rig{t: t, cloud: cloud, Env: scalertest.Start(t, scalertest.Options{
		Config:  "defaults: {pollInterval: 20ms}\naccounts: {cloud: {provider: fake, settleTime: 50ms}}\ngroups:\n" + groups,
		Drivers: []providers.Driver{cloud.Driver()}, Lease: patience,
	})}
	r.until("every group is listed", func() bool {
		statuses, err := r.Client.Statuses(t.Context())
		return err == nil && !slices.ContainsFunc(statuses, func(s events.Status) bool { return s.State == events.StatePending })
	})
	r.ca = r.addGateway(options)
	r.addGateway(options)
	return r
}

func serve(t testing.TB, env *scalertest.Env, options Options) *Server {
	t.Helper()
	options.Listen = "127.0.0.1:0"
	server, err := Start(t.Context(), jsapi.Conn{Conn: env.Conn}, events.DefaultNamespace, options, zerolog.Nop())
	must(t, err)
	t.Cleanup(server.Stop)
	return server
}

func dial(t testing.TB, server *Server, login credentials.TransportCredentials) pb.CloudProviderClient {
	t.Helper()
	conn, err := grpc.NewClient("passthrough:///"+server.Addr(), grpc.WithTransportCredentials(login))
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return pb.NewCloudProviderClient(conn)
}

func (r *rig) addGateway(options Options) pb.CloudProviderClient {
	gateway := dial(r.t, serve(r.t, r.Env, options), insecure.NewCredentials())
	r.gateways = append(r.gateways, gateway)
	return gateway
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectCode(t *testing.T, err error, want codes.Code) {
	t.Helper()
	if status.Code(err) != want {
		t.Fatalf("got %v, want %s", err, want)
	}
}

func (r *rig) until(what string, holds func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("it never came true that %s", what)
		}
	}
}

func (r *rig) untilStatus(what string, holds func(events.Status) bool) {
	r.t.Helper()
	r.until(what, func() bool {
		status, err := r.Client.Status(r.t.Context(), pool)
		return err == nil && holds(status)
	})
	r.refresh()
}

// untilOwed waits until a sold-out counting cloud has been asked for so many nodes. An add that is read after
// another has failed is open for a whole backoff before the cloud hears of it.
func (r *rig) untilOwed(count int) {
	r.t.Helper()
	r.untilStatus("the cloud was asked for all", func(s events.Status) bool {
		asked := slices.ContainsFunc(r.cloud.Calls(pool, fakecloud.Grow), func(c fakecloud.Call) bool { return c.Total == count })
		return asked && len(s.Open) == count && s.LastError != nil
	})
}

// settle waits until the workers have read every request and the group has so many nodes.
func (r *rig) settle(size int) {
	r.t.Helper()
	r.do(events.Request{Action: events.Cancel, Request: "nothing"})
	r.untilStatus("the group settles", func(s events.Status) bool { return len(s.Open) == 0 && s.Size == size && s.Ready == size })
}

// do sends a request of another source, which must complete.
func (r *rig) do(request events.Request) events.Result {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	result, err := r.Client.Do(ctx, pool, request)
	if err != nil || result.Outcome != events.Completed {
		r.t.Fatal(result, err)
	}
	return result
}

func (r *rig) refresh() {
	r.t.Helper()
	for _, gateway := range r.gateways {
		_, err := gateway.Refresh(r.t.Context(), empty)
		must(r.t, err)
	}
}

// expectTarget asks every gateway, with no Refresh first.
func (r *rig) expectTarget(want int32) {
	r.t.Helper()
	for i, gateway := range r.gateways {
		if got, err := gateway.NodeGroupTargetSize(r.t.Context(), &pb.GroupQuery{Id: pool}); err != nil || got.GetSize() != want {
			r.t.Fatalf("gateway %d has a target of %d, want %d: %v", i, got.GetSize(), want, err)
		}
	}
}

func (r *rig) increase(delta int32) error {
	_, err := r.ca.NodeGroupIncreaseSize(r.t.Context(), &pb.Resize{Id: pool, Delta: delta})
	return err
}

func (r *rig) decrease(delta int32) error {
	_, err := r.ca.NodeGroupDecreaseTargetSize(r.t.Context(), &pb.Resize{Id: pool, Delta: delta})
	return err
}

func (r *rig) delete(ids ...string) error {
	deletion := &pb.Deletion{Id: pool}
	for _, id := range ids {
		deletion.Nodes = append(deletion.Nodes, &pb.Node{ProviderId: id})
	}
	_, err := r.ca.NodeGroupDeleteNodes(r.t.Context(), deletion)
	return err
}

// instances asks the newest gateway for those in one state.
func (r *rig) instances(state pb.Status_State) []*pb.Instance {
	r.t.Helper()
	reply, err := r.gateways[len(r.gateways)-1].NodeGroupNodes(r.t.Context(), &pb.GroupQuery{Id: pool})
	must(r.t, err)
	return slices.DeleteFunc(reply.GetInstances(), func(i *pb.Instance) bool { return i.GetStatus().GetState() != state })
}

func (r *rig) groupOf(providerID string) *pb.Group {
	r.t.Helper()
	reply, err := r.ca.NodeGroupForNode(r.t.Context(), &pb.NodeQuery{Node: &pb.Node{ProviderId: providerID}})
	must(r.t, err)
	return reply.GetGroup()
}

func (r *rig) expectHistory(made, deleted int) {
	r.t.Helper()
	if history := r.cloud.History(pool); history.Made != made || len(history.Deleted) != deleted {
		r.t.Fatalf("the cloud's history is %+v, want %d made and %d deleted", history, made, deleted)
	}
}

func (r *rig) mirror() *mirror {
	return newMirror(store.New(jsapi.Conn{Conn: r.Conn}, events.DefaultNamespace), DefaultSource, func(string) bool { return true }, zerolog.Nop())
}
