package observe

import (
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/worker"
	"github.com/scaler/scaler/test/rigs/fakecloud"
	"github.com/scaler/scaler/test/rigs/proctest"
)

const (
	senderTrace = "5ca1e00000000000000000000000beef"
	senderSpan  = "00000000000000a1"
	sampled     = "00-" + senderTrace + "-" + senderSpan + "-01"
	unsampled   = "00-" + senderTrace + "-" + senderSpan + "-00"
)

func (r *rig) publishTraced(traceParent string, request events.Request) client.Receipt {
	r.Helper()
	ctx := propagation.TraceContext{}.Extract(proctest.Context(r), propagation.MapCarrier{"traceparent": traceParent})
	receipt, err := r.client.Publish(ctx, "web", request)
	must(r, err)
	return receipt
}

func (r *rig) wait(receipt client.Receipt) events.Result {
	r.Helper()
	result, err := r.client.Wait(proctest.Context(r), receipt)
	must(r, err)
	return result
}

// receiver is an OTLP/HTTP endpoint that keeps the last span of each name in the sender's trace.
type receiver struct {
	mu    sync.Mutex
	spans map[string]*otlp.Span
}

func (c *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	var batch collector.ExportTraceServiceRequest
	body, err := io.ReadAll(request.Body)
	if err != nil || request.URL.Path != "/v1/traces" || request.Header.Get("Api-Key") != "hush-hush" || proto.Unmarshal(body, &batch) != nil {
		http.Error(w, "not an export", http.StatusBadRequest)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, resource := range batch.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			for _, span := range scope.Spans {
				if hex.EncodeToString(span.TraceId) == senderTrace {
					c.spans[span.Name] = span
				}
			}
		}
	}
}

func (c *receiver) span(name string) *otlp.Span {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.spans[name]
}

func TestTheCommandExportsATraceThatOutlivesAWorker(t *testing.T) {
	r := newRig(t)
	received := &receiver{spans: map[string]*otlp.Span{}}
	endpoint := httptest.NewServer(received)
	t.Cleanup(endpoint.Close)
	dir := t.TempDir()
	env := []string{
		"OTEL_EXPORTER_OTLP_ENDPOINT=" + endpoint.URL, "OTEL_BSP_SCHEDULE_DELAY=20",
		"OTEL_EXPORTER_OTLP_HEADERS=api-key=hush-hush,malformed=hush-hush%zz",
	}

	first := startProcess(t, dir, localConfig, env, "--nats-url", r.url)
	r.completes("web", events.Request{Action: events.Pause})
	receipt := r.publishTraced(sampled, setOne)
	eventually(t, "the request to be open", func() bool { return r.status("web").Target == 1 })
	first.Kill()
	second := startProcess(t, dir, localConfig, env, "--nats-url", r.url)
	r.completes("web", events.Request{Action: events.Resume})
	result := r.wait(receipt)

	for _, name := range []string{"provider grow", "scale set"} {
		eventually(t, "the span "+name, func() bool { return received.span(name) != nil })
		if parent := hex.EncodeToString(received.span(name).ParentSpanId); parent != senderSpan {
			t.Errorf("%s has the parent %s", name, parent)
		}
	}
	whole, grow := received.span("scale set"), received.span("provider grow")
	if want := fmt.Sprintf("00-%s-%x-01", senderTrace, whole.SpanId); result.TraceParent != want {
		t.Errorf("the result has the traceparent %q, want %q", result.TraceParent, want)
	}
	if whole.StartTimeUnixNano >= grow.StartTimeUnixNano {
		t.Error("the request's span does not reach back to the first worker")
	}
	second.Terminate(t)
	if strings.Contains(second.Stderr(), "hush-hush") {
		t.Error("the log quotes the exporter's header")
	}
}

func recording() (*tracetest.SpanRecorder, worker.Options) {
	recorder := tracetest.NewSpanRecorder()
	return recorder, worker.Options{Config: fakeConfig("web:5"), TracerProvider: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))}
}

func TestACallThatIsSentAgainAfterATakeoverStaysInItsTrace(t *testing.T) {
	r := newRig(t)
	held := r.cloud.Inject(fakecloud.Fault{Ops: []fakecloud.Op{fakecloud.Grow}, Times: 1, Hold: true})
	_, options := recording()
	options.Lease = shortLease
	first := r.start(options)
	receipt := r.publishTraced(sampled, setOne)
	eventually(t, "the call", func() bool { return held.Held() == 1 })
	first.conn.Close()

	recorder, options := recording()
	second := r.start(options)
	r.wait(receipt)
	// A list can show the node, and so end the request, before the call has returned.
	eventually(t, "two spans to end", func() bool { return len(recorder.Ended()) >= 2 })
	names := map[string]bool{}
	for _, span := range recorder.Ended() {
		names[span.Name()] = span.Parent().TraceID().String() == senderTrace
	}
	if len(names) != 2 || !names["provider grow"] || !names["scale set"] {
		t.Errorf("the second worker's spans, and whether each is in the trace: %v", names)
	}
	second.awaitAbove("scaler_takeovers_total", 0)
}

func TestSpansNameAnErrorAndDoNotQuoteIt(t *testing.T) {
	r := newRig(t)
	r.cloud.Inject(fakecloud.Fault{Ops: []fakecloud.Op{fakecloud.Grow}, Err: providers.Errorf(providers.Auth, "key hush-hush is wrong")})
	recorder, options := recording()
	r.start(options)
	r.do("web", setOne)
	spans := tracetest.SpanStubsFromReadOnlySpans(recorder.Ended())
	if len(spans) < 2 {
		t.Fatalf("a request with no traceparent left %d spans", len(spans))
	}
	for _, span := range spans {
		if span.Status != (sdktrace.Status{Code: codes.Error, Description: "auth"}) || len(span.Events) > 0 {
			t.Errorf("%s has the status %v and the events %v", span.Name, span.Status, span.Events)
		}
		for _, attribute := range span.Attributes {
			if strings.Contains(attribute.Value.AsString(), "hush-hush") {
				t.Errorf("%s quotes the error in %s", span.Name, attribute.Key)
			}
		}
	}
}

func TestTheSenderDecidesOnSampling(t *testing.T) {
	r := newRig(t)
	recorder, options := recording()
	r.start(options)
	result := r.wait(r.publishTraced(unsampled, setOne))
	if spans := recorder.Ended(); len(spans) > 0 || !strings.Contains(result.TraceParent, senderTrace) || !strings.HasSuffix(result.TraceParent, "-00") {
		t.Errorf("%d spans, and the traceparent %q", len(spans), result.TraceParent)
	}
}

func TestWithoutTracingTheResultRepeatsTheTraceParent(t *testing.T) {
	r := newRig(t)
	r.start(worker.Options{Config: fakeConfig("web:5")})
	if got := r.wait(r.publishTraced(sampled, setOne)).TraceParent; got != sampled {
		t.Errorf("the result has the traceparent %q", got)
	}
}
