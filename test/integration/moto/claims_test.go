//go:build integration

package moto

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/proctest"
)

// terminate goes through EC2, behind Auto Scaling's back. moto reads the service from the signature's scope.
func (c console) terminate(id string) {
	c.t.Helper()
	form := url.Values{"Action": {"TerminateInstances"}, "Version": {"2016-11-15"}, "InstanceId.1": {id}}
	request, err := http.NewRequestWithContext(c.t.Context(), http.MethodPost, c.url, strings.NewReader(form.Encode()))
	proctest.Must(c.t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential="+dummy+"/20260101/"+region+"/ec2/aws4_request, SignedHeaders=host, Signature=0")
	response, err := http.DefaultClient.Do(request)
	proctest.Must(c.t, err)
	proctest.Must(c.t, response.Body.Close())
	if response.StatusCode != http.StatusOK {
		c.t.Fatalf("TerminateInstances answered %s", response.Status)
	}
}

func (w worker) await(group, what string, holds func(events.Status) bool) (status events.Status) {
	w.t.Helper()
	ctx := proctest.Context(w.t)
	if proctest.Until(ctx, func() bool {
		if read, err := w.Client.Status(ctx, group); err == nil {
			status = read
		}
		return holds(status)
	}) != nil {
		w.t.Fatalf("waited in vain for %s: %+v", what, status)
	}
	return status
}

// settle waits until the worker has acted on lists that span settleTime, which gives it the chance to do wrong.
func (w worker) settle() {
	w.t.Helper()
	ctx, from := proctest.Context(w.t), time.Now()
	for later := 0; later < 3; {
		select {
		case at := <-w.asked:
			if at.Sub(from) > 2*settleTime {
				later++
			}
		case <-ctx.Done():
			w.t.Fatal("waited in vain for further lists")
		}
	}
}

func (w worker) release(group string, base int) {
	w.t.Helper()
	w.do(group, events.Request{ID: "release", Action: events.Release, Name: "job"}, "")
	w.settle()
	status := w.await(group, "only the base to be left", func(s events.Status) bool { return len(s.Nodes) == s.Base })
	if status.Base != base {
		w.t.Fatalf("the base is %d, want %d", status.Base, base)
	}
}

// testReplacements lets the worker see so many replacements of a claimed instance, and releases right after one more.
func testReplacements(t *testing.T, c console, group string, seen int) {
	c.addGroup(group, 3)
	base := c.expect(group, 3)
	w := c.startWorker(fmt.Sprintf("{%s: {account: moto, spec: {autoScalingGroup: %[1]s}}}", group))
	victim := w.do(group, events.Request{ID: "claim", Action: events.Claim, Name: "job", Count: 2}, "").Nodes[0].ID
	w.settle()
	for range seen {
		before := c.expect(group, 5)
		c.terminate(victim)
		victim = slices.DeleteFunc(c.expect(group, 5), func(id string) bool { return slices.Contains(before, id) })[0]
		w.await(group, "the claim to hold the replacement", func(s events.Status) bool {
			return len(s.Claims) == 1 && slices.Contains(s.Claims[0].Nodes, victim)
		})
		w.settle()
	}
	c.terminate(victim)
	w.release(group, 3)
	if left := c.expect(group, 3); !slices.Equal(left, base) {
		t.Errorf("%v are left, want %v", left, base)
	}
}

func testBornProtected(t *testing.T, c console) {
	c.addGroup("inherited", 0)
	_, err := c.UpdateAutoScalingGroup(t.Context(), &autoscaling.UpdateAutoScalingGroupInput{
		AutoScalingGroupName: aws.String("inherited"), NewInstancesProtectedFromScaleIn: aws.Bool(true),
	})
	proctest.Must(t, err)
	w := c.startWorker("{inherited: {account: moto, spec: {autoScalingGroup: inherited, adoptProtection: true}}}")
	w.do("inherited", events.Request{ID: "claim", Action: events.Claim, Name: "job", Count: 1}, "")
	w.release("inherited", 0)
	c.expect("inherited", 0)
}
