package gateway

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/scalertest"
	"github.com/scaler/scaler/test/rigs/proctest"
)

func TestOneRequestInEveryEncodingTakesEffectOnce(t *testing.T) {
	t.Parallel()
	r := start(t, "")
	first := r.do(addOne, "Idempotency-Key", "job-1", "Content-Type", "application/x-www-form-urlencoded")
	if first.ID != "job-1" || first.Outcome != events.Completed || first.AddedCount != 1 {
		t.Fatalf("%+v", first)
	}
	for _, form := range [][]string{
		{addOne, "Idempotency-Key", `"job-1"`},
		{"\ufeff" + `{"ID":"job-1","Action":"ADD","count":"1"}`},
		{`{"id":"outranked","action":"add","count":1}`, "Idempotency-Key", "job-1"},
		{`{"specversion":"1.0","id":"job-1","source":"default","type":"t","data":` + addOne + `}`, "Content-Type", events.ContentType},
		{addOne, "Ce-Specversion", "1.0", "Ce-Id", "job-1", "Ce-Source", "default"},
	} {
		response := r.post(http.StatusAccepted, requestsPath, form[0], form[1:]...)
		if location := response.Header().Get("Location"); location != requestsPath+"/job-1" || !*decode[accepted](t, response).Repeat {
			t.Errorf("%q: %s at %s", form, response.Body, location)
		}
		if again := r.do(form[0], form[1:]...); again.Sequence != first.Sequence {
			t.Errorf("%q has another result: %+v", form, again)
		}
	}
	r.post(http.StatusUnprocessableEntity, requestsPath, `{"action":"add","count":2}`, "Idempotency-Key", "job-1")
	r.expectTarget(1)
	if status := decode[events.Status](t, r.get(http.StatusOK, "/v1/groups/demo")); status.Ready != 1 {
		t.Errorf("%+v", status)
	}
	if statuses := decode[[]events.Status](t, r.get(http.StatusOK, "/v1/groups")); len(statuses) != 1 || statuses[0].Target != 1 {
		t.Errorf("%+v", statuses)
	}
}

func TestLocationLeadsToTheResult(t *testing.T) {
	t.Parallel()
	r := start(t, "")
	for _, identity := range []string{
		``, `"id":"a/b c?#%é",`, `"id":"..",`, `"id":"/",`, `"id":"x","source":"/ci/main&more",`, `"id":"x","dryRun":true,`,
	} {
		response := r.post(http.StatusAccepted, requestsPath, `{`+identity+`"action":"set","size":11}`)
		stored, location := decode[accepted](t, response), response.Header().Get("Location")
		separator := "?"
		if strings.Contains(location, "?") {
			separator = "&"
		}
		result := decode[events.Result](t, r.get(http.StatusOK, location+separator+"wait=2m"))
		if result.ID != stored.ID || result.Source != stored.Source || result.Reason != events.OutOfBounds {
			t.Errorf("%s leads to %+v", location, result)
		}
	}
}

func TestARequestIsPendingWhileUnreadOrOpen(t *testing.T) {
	t.Parallel()
	r := start(t, "")
	r.do(`{"action":"pause"}`)
	r.get(http.StatusNotFound, requestsPath+"/job-1")
	r.env.Workers[0].Stop()
	r.post(http.StatusAccepted, requestsPath+"?wait=10ms", addOne, "Idempotency-Key", "job-1")
	r.get(http.StatusAccepted, requestsPath+"/job-1")

	// Nothing shows this conflict until a worker has read both.
	var waits sync.WaitGroup
	waits.Go(func() {
		r.post(http.StatusUnprocessableEntity, requestsPath+"?wait=2m", `{"action":"add","count":2}`, "Idempotency-Key", "job-1")
	})
	proctest.Must(t, proctest.Until(proctest.Context(t), func() bool { return r.stored() == 3 }))
	r.env.StartWorker()
	r.awaitState(func(status events.Status) bool { return status.Sequence == 3 })
	r.get(http.StatusOK, "/v1/groups/demo")
	r.get(http.StatusAccepted, requestsPath+"/job-1")
	r.get(http.StatusNotFound, requestsPath+"/job-2")

	r.do(`{"action":"resume"}`)
	waits.Wait()
	if result := decode[events.Result](t, r.get(http.StatusOK, requestsPath+"/job-1")); result.AddedCount != 1 {
		t.Errorf("%+v", result)
	}
}

func TestBadCallsAreToldWhyAndStoreNothing(t *testing.T) {
	t.Parallel()
	r := start(t, "")
	for _, c := range []struct {
		status                     int
		method, target, body, says string
		headers                    []string
	}{
		{400, "POST", requestsPath, `{"action":"add","cuont":1}`, "cuont", nil},
		{400, "POST", requestsPath, ``, "", nil},
		{400, "POST", requestsPath, `[]`, "batch", []string{"Content-Type", "application/cloudevents-batch+json"}},
		{400, "POST", requestsPath, addOne, "Idempotency-Key", []string{"Idempotency-Key", ""}},
		{400, "POST", requestsPath, addOne, "Idempotency-Key", []string{"Idempotency-Key", `"open`}},
		{400, "POST", requestsPath, addOne, "Idempotency-Key", []string{"Idempotency-Key", "a", "Idempotency-Key", "b"}},
		{400, "POST", requestsPath, addOne, "128", []string{"Idempotency-Key", strings.Repeat("k", 129)}},
		{400, "POST", requestsPath, addOne, "UTF-8", []string{"Idempotency-Key", "\xff"}},
		{400, "POST", requestsPath + "?wait=60", addOne, "60s", nil},
		{400, "GET", requestsPath + "/x?wait=2h", "", "1h", nil},
		{413, "POST", requestsPath, addOne + strings.Repeat(" ", events.MaxRequestBytes), "64 KiB", nil},
		{404, "POST", "/v1/groups/dmeo/requests", addOne, "dmeo", nil},
		{404, "POST", "/v1/groups/demo.web/requests", addOne, "group name", nil},
		{404, "GET", "/v1/groups/*", "", "group name", nil},
		{404, "GET", "/v1/groups/dmeo", "", "dmeo", nil},
		{404, "GET", "/v1/groups/dmeo/requests/x", "", "dmeo", nil},
		{404, "GET", "/v2", "", "/v2", nil},
		{405, "GET", requestsPath, "", "POST", nil},
		{405, "POST", "/", addOne, "GET", nil},
		{400, "POST", "/v1/alerts", addOne, "alerts", nil},
		{400, "POST", "/v1/alerts", `{"alerts":[}`, "byte 12", nil},
		{413, "POST", "/v1/alerts", strings.Repeat(" ", maxWebhookBytes+1), "limit", nil},
	} {
		response := r.call(c.status, c.method, c.target, c.body, c.headers...)
		if refusal := decode[problem](t, response); refusal.Status != c.status || !strings.Contains(refusal.Detail, c.says) {
			t.Errorf("%s %s: %s does not say %q", c.method, c.target, response.Body, c.says)
		}
	}
	if n := r.stored(); n != 0 {
		t.Errorf("%d requests were stored", n)
	}
}

func TestTheCallersTraceReachesTheResult(t *testing.T) {
	t.Parallel()
	r := start(t, "")
	const trace = "0af7651916cd43dd8448eb211c80319c"
	r.do(addOne, "Idempotency-Key", "traced", "Traceparent", "00-"+trace+"-b7ad6b7169203331-01")
	result, err := r.result(t.Context(), events.NewKey("demo", "", "traced"))
	if err != nil || !strings.Contains(result.TraceParent, trace) {
		t.Errorf("%+v, %v", result, err)
	}
}

func TestAFullStreamGives503AndTheIDToSendAgain(t *testing.T) {
	t.Parallel()
	r := start(t, "")
	r.do(addOne)
	js, err := jetstream.New(r.env.Conn)
	proctest.Must(t, err)
	info, err := r.store.Info(t.Context(), r.Namespace.RequestsStream())
	proctest.Must(t, err)
	info.Config.MaxMsgs = 1
	_, err = js.UpdateStream(t.Context(), info.Config)
	proctest.Must(t, err)

	if refusal := decode[problem](t, r.post(http.StatusServiceUnavailable, requestsPath, addOne)); refusal.ID == "" {
		t.Errorf("%+v", refusal)
	}
	r.post(http.StatusServiceUnavailable, "/v1/alerts", webhook(firing(0, 1)))
	r.expectTarget(1)
}

func TestWithoutStreamsOrNATSCallersAreToldToComeBack(t *testing.T) {
	t.Parallel()
	r := attach(t, scalertest.Start(t, scalertest.Options{Workers: -1}), "")
	for range 2 {
		r.get(http.StatusOK, "/healthz")
		for _, path := range []string{"/readyz", "/v1/groups", "/v1/groups/demo", requestsPath + "/x"} {
			r.get(http.StatusServiceUnavailable, path)
		}
		r.post(http.StatusServiceUnavailable, requestsPath, addOne)
		r.post(http.StatusServiceUnavailable, "/v1/alerts", webhook(firing(0, 1)))
		r.Conn.Close()
	}
}

func TestAHeldGroupIsShownAndCanBeForgotten(t *testing.T) {
	t.Parallel()
	r := start(t, "")
	r.do(`{"action":"claim","name":"job","count":2}`)
	if result := r.do(`{"action":"forget"}`); result.Reason != events.Blocked {
		t.Errorf("%+v", result)
	}
	r.env.Workers[0].Stop()
	// The account's folder is relative to this.
	r.env.Dir = t.TempDir()
	defer r.env.StartWorker().Stop()
	r.awaitState(func(status events.Status) bool { return status.Held })
	if status := decode[events.Status](t, r.get(http.StatusOK, "/v1/groups/demo")); !status.Held || !strings.Contains(status.LastError.Message, "forget") {
		t.Errorf("%+v", status)
	}
	if result := r.do(`{"action":"forget"}`); result.Outcome != events.Completed || len(result.Nodes) != 2 {
		t.Errorf("%+v", result)
	}
	r.awaitState(func(status events.Status) bool { return !status.Held && status.Size == 0 && len(status.Claims) == 0 })
}
