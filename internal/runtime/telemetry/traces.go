package telemetry

import (
	"cmp"
	"context"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/pkg/events"
)

// Every span is a child of the sender's, whose traceparent is in the group's record, and none stays open between
// turns. So a trace goes on at whichever worker has the group next.
//
// Spans hold no message, from a provider or a result, and no spec: nothing that could quote a secret.

const (
	scope             = "github.com/scaler/scaler"
	traceParentHeader = "traceparent"
)

// TraceWith turns tracing on, unless provider is nil. It must be called before any other method.
func (t *Telemetry) TraceWith(provider trace.TracerProvider) {
	if provider != nil {
		t.tracer = provider.Tracer(scope)
	}
}

// under makes the sender's span, or none, the parent. The context that a worker runs in may have a span of its own.
func under(ctx context.Context, traceParent string) context.Context {
	ctx = trace.ContextWithSpanContext(ctx, trace.SpanContext{})
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{traceParentHeader: traceParent})
}

// text keeps one sender's stray bytes from failing the export of a whole batch.
func text(key, value string) attribute.KeyValue {
	return attribute.String(key, strings.ToValidUTF8(value, "\uFFFD"))
}

// startCallSpan returns no span for a read: a group is polled for all its requests at once, and while it has none.
func (t *Telemetry) startCallSpan(ctx context.Context, call Call) (context.Context, trace.Span) {
	step := call.Step
	if t.tracer == nil || step == nil {
		return ctx, nil
	}
	attributes := []attribute.KeyValue{
		text("scaler.group", call.Group), text("scaler.account", call.Account), text("scaler.step.key", step.Key),
		attribute.Int("scaler.step.nodes", step.Count+len(step.IDs)),
	}
	var parent string
	if cause := step.For; cause != nil {
		parent = cause.TraceParent
		attributes = append(attributes,
			text("scaler.request.id", cause.ID()), text("scaler.request.source", cause.Source()))
	}
	return t.tracer.Start(under(ctx, parent), "provider "+call.Name, trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(attributes...))
}

func endCallSpan(span trace.Span, result string) {
	if span == nil {
		return
	}
	if result != callOK {
		span.SetAttributes(attribute.String("error.type", result))
		span.SetStatus(codes.Error, result)
	}
	span.End()
}

// TraceResult records the span of a request that has ended, and returns the traceparent that its result carries.
func (t *Telemetry) TraceResult(outgoing *answers.Outgoing) string {
	if t.tracer == nil {
		return outgoing.TraceParent
	}
	result, name := &outgoing.Result, "scale"
	// An invalid request's action may be any text.
	if result.Reason != events.Invalid {
		name += " " + string(result.Action)
	}
	ctx, span := t.tracer.Start(under(context.Background(), outgoing.TraceParent), name,
		trace.WithSpanKind(trace.SpanKindConsumer), trace.WithTimestamp(cmp.Or(outgoing.Stored, outgoing.Time)),
		trace.WithAttributes(
			text("scaler.group", outgoing.Key.Group), text("scaler.request.id", result.ID), text("scaler.request.source", result.Source),
			text("scaler.outcome", string(result.Outcome)), attribute.Int("scaler.attempts", result.Attempts),
			attribute.Int("scaler.nodes.added", result.AddedCount), attribute.Int("scaler.nodes.removed", result.RemovedCount),
		))
	if result.Outcome == events.Failed {
		span.SetAttributes(text("error.type", string(result.Reason)))
		span.SetStatus(codes.Error, string(result.Reason))
	}
	span.End(trace.WithTimestamp(outgoing.Time))

	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return cmp.Or(carrier[traceParentHeader], outgoing.TraceParent)
}
