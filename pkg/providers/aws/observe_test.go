package aws

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/sim/asg"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

func TestNodesAndRevision(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	id := r.AddOutside(web, 1)[0]
	equal(t, "the provider id", r.observe().Nodes[0].ProviderID, "aws:///eu-west-1a/"+id)
	for want, source := range map[string]asg.Source{
		"web-v7":        {Configuration: "web-v7"},
		"lt-1:4":        {TemplateID: "lt-1", Version: "4"},
		"lt-1:$Default": {TemplateID: "lt-1"},
		"lt-2:$Latest":  {TemplateID: "lt-2", Version: "$Latest", Overrides: []asg.Override{{InstanceType: "c7g.large", Weight: "1"}}},
	} {
		r.SetSource(web, source)
		equal(t, "the revision", r.observe().Revision, want)
	}
	equal(t, "writes", simkit.Count(r.Calls(), simkit.Write), 0)

	r.SetSource(web, asg.Source{TemplateID: "lt-2", Overrides: []asg.Override{{InstanceType: "c7g.xlarge", Weight: "2"}}})
	_, err := r.tryGrow(1, 2)
	expectKind(t, err, providers.Permanent)
}

func TestAnAccountsGroupsAreDescribedTogether(t *testing.T) {
	t.Parallel()
	const groups = 120
	r := newRig(t)
	var started, ended sync.WaitGroup
	started.Add(groups)
	r.account.Gate = func(context.Context) error {
		started.Wait()
		return nil
	}
	r.restart()
	for i := range groups {
		name := fmt.Sprint("group ", i)
		if i > 0 {
			r.AddGroup(name)
			r.AddOutside(name, i%3)
		}
		ended.Go(func() {
			started.Done()
			seen, err := r.p.Observe(t.Context(), providers.Group{Spec: r.Spec(name)}, nil)
			equal(t, name+" is missing", providers.KindOf(err) == providers.Permanent, i == 0)
			equal(t, "the nodes of "+name, len(seen.Nodes), i%3)
		})
	}
	ended.Wait()
	if calls := len(r.Calls()); calls > groups/4 {
		t.Errorf("%d groups took %d requests", groups, calls)
	}
}

func errorReply(code, message string) string {
	return "<ErrorResponse><Error><Code>" + code + "</Code><Message>" + message + "</Message></Error></ErrorResponse>"
}

func TestEachReplyIsClassifiedAndNoneIsRetried(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	id, _, token := r.Key()
	for _, reply := range []struct {
		status int
		body   string
		want   providers.Kind
	}{
		{400, errorReply("Throttling", "Rate exceeded"), providers.Throttled},
		{500, errorReply("ResourceContention", ""), providers.Busy},
		{400, errorReply("ScalingActivityInProgress", ""), providers.Busy},
		{400, errorReply("LimitExceeded", ""), providers.Quota},
		{403, errorReply("AccessDenied", id+" may not"), providers.Auth},
		{403, errorReply("ExpiredToken", ""), providers.Auth},
		{403, errorReply("SignatureDoesNotMatch", "x-amz-security-token:"+token), providers.Auth},
		{403, errorReply("SignatureDoesNotMatch", "Signature expired"), providers.Transient},
		{400, errorReply("SomethingNew", ""), providers.Permanent},
		{503, errorReply("ServiceUnavailable", ""), providers.Unknown},
		{502, "<html>Bad Gateway", providers.Unknown},
		{200, "", providers.Unknown},
		{200, "<DescribeAutoScalingGroupsResponse><DescribeAutoScalingGroupsResult>", providers.Unknown},
	} {
		var requests atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			requests.Add(1)
			w.WriteHeader(reply.status)
			_, _ = io.WriteString(w, reply.body)
		}))
		r.account.Endpoint = server.URL
		r.restart()
		_, err := r.p.Observe(t.Context(), r.group, nil)
		server.Close()
		equal(t, fmt.Sprint(reply.body, ": ", err), providers.KindOf(err), reply.want)
		equal(t, "requests", requests.Load(), 1)
		equal(t, "a secret is shown", strings.Contains(fmt.Sprint(err), id) || strings.Contains(fmt.Sprint(err), token), false)
	}
}

func TestFaultsInTheSettings(t *testing.T) {
	t.Parallel()
	for field, account := range map[string]map[string]string{
		"region":      {"region": "EU West"},
		"auth":        {"auth": "instanceRole", "accessKeyIDEnv": "KEY"},
		"roleARN":     {"roleARN": "arn:aws:iam::1:role/scaler"},
		"stsEndpoint": {"auth": "webIdentity", "stsEndpoint": "sts"},
	} {
		if faults := checkAccount(simkit.Values(account)); len(faults) != 1 || faults[0].Field != field {
			t.Errorf("%v has the faults %v, want one in %s", account, faults, field)
		}
	}
	for name, faults := range map[string]int{"eks nodes/a.b": 0, "": 1, "arn:aws:autoscaling:eu-west-1": 1, "a\nb": 1} {
		equal(t, "faults of "+name, len(checkSpec(simkit.Values(map[string]string{"autoScalingGroup": name}))), faults)
	}
}
