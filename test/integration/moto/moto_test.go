//go:build integration

// Package moto runs the ordinary paths of the aws and ec2 providers against moto, an imitation of AWS that others wrote.
// It launches at once, keeps no activities and enforces no bounds, so failures are left to our own simulator.
package moto

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	provider "github.com/scaler/scaler/pkg/providers/aws"
	"github.com/scaler/scaler/pkg/scalertest"
	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

const (
	region = "us-east-1"
	dummy  = "testing"

	settleTime = 500 * time.Millisecond
)

// console is moto as an operator sees it.
type console struct {
	*autoscaling.Client
	t   *testing.T
	url string
	// headers go with each post.
	headers http.Header
}

func startMoto(t *testing.T) (url string) {
	port := strconv.Itoa(proctest.FreePort(t))
	address := net.JoinHostPort("127.0.0.1", port)
	server := proctest.Start(t, proctest.Command{
		Path: proctest.Tool(t, "moto_server"), Args: []string{"-H", "127.0.0.1", "-p", port}, Env: []string{"AWS_EC2_METADATA_DISABLED=true"},
	})
	proctest.Must(t, proctest.Until(proctest.Context(t), func() bool {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			_ = conn.Close()
		}
		return err == nil || server.Exited()
	}))
	if server.Exited() {
		t.Fatalf("moto ended: %s", server.Stderr())
	}
	return "http://" + address
}

func newConsole(t *testing.T, url string) console {
	return console{t: t, url: url, headers: http.Header{}, Client: autoscaling.New(autoscaling.Options{
		Region: region, BaseEndpoint: &url, Credentials: credentials.NewStaticCredentialsProvider(dummy, dummy, ""),
	})}
}

func (c console) addGroup(name string, size int32) {
	c.t.Helper()
	_, err := c.CreateLaunchConfiguration(c.t.Context(), &autoscaling.CreateLaunchConfigurationInput{
		LaunchConfigurationName: &name, ImageId: aws.String("ami-12c6146b"), InstanceType: aws.String("t3.large"),
	})
	proctest.Must(c.t, err)
	_, err = c.CreateAutoScalingGroup(c.t.Context(), &autoscaling.CreateAutoScalingGroupInput{
		AutoScalingGroupName: &name, LaunchConfigurationName: &name, AvailabilityZones: []string{region + "a"},
		MinSize: aws.Int32(0), MaxSize: aws.Int32(20), DesiredCapacity: &size,
		Tags: []types.Tag{{Key: aws.String("k8s.io/cluster-autoscaler/node-template/resources/cpu"), Value: aws.String("2"), PropagateAtLaunch: aws.Bool(false)}},
	})
	proctest.Must(c.t, err)
}

// expect checks that the group wants and has so many instances, and returns their ids.
func (c console) expect(name string, size int) (ids []string) {
	c.t.Helper()
	described, err := c.DescribeAutoScalingGroups(c.t.Context(), &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{name}})
	proctest.Must(c.t, err)
	group := described.AutoScalingGroups[0]
	for _, instance := range group.Instances {
		ids = append(ids, *instance.InstanceId)
	}
	if len(ids) != size || int(*group.DesiredCapacity) != size {
		c.t.Fatalf("%s has %v and a desired capacity of %d, want %d", name, ids, *group.DesiredCapacity, size)
	}
	return ids
}

// worker is a worker whose account is moto.
type worker struct {
	*scalertest.Env
	t *testing.T
	// asked gets the time of each request that finds it waited for.
	asked chan time.Time
}

func (c console) startWorker(groups string) worker {
	target, err := url.Parse(c.url)
	proctest.Must(c.t, err)
	asked := make(chan time.Time)
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		select {
		case asked <- time.Now():
		default:
		}
	}})
	c.t.Cleanup(proxy.Close)
	return worker{t: c.t, asked: asked, Env: scalertest.Start(c.t, scalertest.Options{Drivers: []providers.Driver{provider.Driver()}, Config: fmt.Sprintf(`
defaults: {max: 10, pollInterval: 200ms, resyncInterval: 300ms, drain: {via: none}}
accounts:
  moto: {provider: aws, region: %s, endpoint: %q, accessKeyIDEnv: MOTO_KEY, secretAccessKeyEnv: MOTO_KEY, settleTime: %s, rateLimit: {perSecond: 50, burst: 50}}
groups: %s
`, region, proxy.URL, settleTime, groups)})}
}

func (w worker) do(group string, request events.Request, want events.Reason) events.Result {
	w.t.Helper()
	result, err := w.Client.Do(proctest.Context(w.t), group, request)
	proctest.Must(w.t, err)
	if result.Reason != want {
		w.t.Fatalf("%s %s with reason %q (%s), want reason %q", request.ID, result.Outcome, result.Reason, result.Message, want)
	}
	return result
}

func TestAgainstMoto(t *testing.T) {
	t.Setenv("MOTO_KEY", dummy)
	url := startMoto(t)
	t.Run("a worker", func(t *testing.T) { testWorker(t, newConsole(t, url)) })
	t.Run("released as soon as an instance is replaced", func(t *testing.T) { testReplacements(t, newConsole(t, url), "once", 0) })
	t.Run("replaced again and again", func(t *testing.T) { testReplacements(t, newConsole(t, url), "often", 2) })
	t.Run("instances are born protected", func(t *testing.T) { testBornProtected(t, newConsole(t, url)) })
	t.Run("the provider", func(t *testing.T) { testProvider(t, newConsole(t, url)) })
	t.Run("a template", func(t *testing.T) { testTemplate(t, newConsole(t, url)) })
	t.Run("ec2, as an assumed role", func(t *testing.T) { testEC2(t, newConsole(t, url)) })
}

func testWorker(t *testing.T, c console) {
	c.addGroup("web", 2)
	guarded := c.expect("web", 2)[1]
	_, err := c.SetInstanceProtection(t.Context(), &autoscaling.SetInstanceProtectionInput{
		AutoScalingGroupName: aws.String("web"), InstanceIds: []string{guarded}, ProtectedFromScaleIn: aws.Bool(true),
	})
	proctest.Must(t, err)
	w := c.startWorker(`
  web: {account: moto, spec: {autoScalingGroup: web}}
  lost: {account: moto, spec: {autoScalingGroup: lost}}`)

	added := w.do("web", events.Request{ID: "grow", Action: events.Add, Count: 3}, "").Added
	if ids := c.expect("web", 5); len(added) != 3 || !slices.Contains(ids, added[1].ID) || added[1].ProviderID != "aws:///"+region+"a/"+added[1].ID {
		t.Fatalf("added %+v to %v", added, ids)
	}
	w.do("web", events.Request{ID: "named", Action: events.Remove, Nodes: []string{added[1].ProviderID}}, "")
	if ids := c.expect("web", 4); slices.Contains(ids, added[1].ID) {
		t.Fatalf("%s is still among %v", added[1].ID, ids)
	}
	w.do("web", events.Request{ID: "empty", Action: events.Remove, Count: 4}, events.Blocked)
	if left := c.expect("web", 1)[0]; left != guarded {
		t.Errorf("%s is left, but %s was protected", left, guarded)
	}
	if message := w.do("lost", events.Request{ID: "grow", Action: events.Add, Count: 1}, events.ProviderError).Message; !strings.Contains(message, "no Auto Scaling group") {
		t.Errorf("a missing group failed with %q", message)
	}
}

func testProvider(t *testing.T, c console) {
	c.addGroup("batch", 1)
	p, err := provider.Driver().Open(providers.Account{
		Endpoint: c.url, Values: simkit.Values(map[string]string{"region": region, "accessKeyIDEnv": "MOTO_KEY", "secretAccessKeyEnv": "MOTO_KEY"}),
	})
	proctest.Must(t, err)
	ctx, group := proctest.Context(t), providers.Group{Name: "batch", Spec: simkit.Values(map[string]string{"autoScalingGroup": "batch"})}

	for _, total := range []int{3, 3, 2} {
		_, err = p.Grow(ctx, group, providers.GrowStep{Key: "grow", Count: 2, Total: total})
		proctest.Must(t, err)
		c.expect("batch", 3)
	}
	proctest.Must(t, p.(providers.Withdrawer).Withdraw(ctx, group, providers.WithdrawStep{Key: "withdraw", Total: 1}))
	step := providers.RemoveStep{Key: "remove", IDs: c.expect("batch", 3)[:1]}
	for range 2 {
		_, err = p.Remove(ctx, group, step)
		proctest.Must(t, err)
		c.expect("batch", 2)
	}

	seen, err := p.Observe(ctx, group, nil)
	proctest.Must(t, err)
	if seen.Revision != "batch" || *seen.Bounds != (providers.Bounds{Max: 20}) || slices.ContainsFunc(seen.Nodes, func(n providers.Node) bool { return n.Protected }) {
		t.Errorf("observed %+v", seen)
	}
	template, err := p.(providers.Templater).Template(ctx, group)
	proctest.Must(t, err)
	if template.InstanceType != "t3.large" || template.MilliCPU != 2000 {
		t.Errorf("the template is %+v", template)
	}
}
