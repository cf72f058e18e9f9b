package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/scaler/scaler/internal/front/cli"
)

// traceFlushTimeout is how long a worker that stops waits for its last spans to be taken.
const traceFlushTimeout = 2 * time.Second

// traceReminder is how often a worker that cannot export says so again.
const traceReminder = 30 * time.Second

// tracingWanted reads the OTEL_* variables that turn tracing on. It refuses an endpoint that is missing or
// malformed, since the exporter would send to its default one instead.
func tracingWanted(getenv func(string) string) (bool, error) {
	value := func(name string) string { return strings.TrimSpace(getenv(name)) }
	exporter := strings.ToLower(value("OTEL_TRACES_EXPORTER"))
	if strings.EqualFold(value("OTEL_SDK_DISABLED"), "true") || exporter == "none" {
		return false, nil
	}
	if exporter != "" && exporter != "otlp" {
		return false, fmt.Errorf("OTEL_TRACES_EXPORTER must be otlp or none, not %q", exporter)
	}

	wanted := false
	for _, name := range []string{"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT"} {
		if value(name) == "" {
			continue
		}
		// The value is not quoted, as it may hold a password.
		if endpoint, err := url.Parse(value(name)); err != nil || endpoint.Hostname() == "" || (endpoint.Scheme != "http" && endpoint.Scheme != "https") {
			return false, fmt.Errorf("%s must be a URL such as http://collector:4318", name)
		}
		wanted = true
	}
	if !wanted {
		if exporter != "" {
			return false, errors.New("OTEL_TRACES_EXPORTER=otlp needs OTEL_EXPORTER_OTLP_ENDPOINT: there is no default")
		}
		return false, nil
	}
	protocol := cmp.Or(value("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"), value("OTEL_EXPORTER_OTLP_PROTOCOL"))
	if protocol != "" && !strings.EqualFold(protocol, "http/protobuf") {
		return false, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL: traces are sent as http/protobuf, usually to port 4318, not as %q", protocol)
	}
	return true, nil
}

// startTracing exports spans as the OTEL_* variables say. Stop sends those that are left.
func startTracing(ctx context.Context, log zerolog.Logger) (provider *sdktrace.TracerProvider, stop func(), err error) {
	otel.SetLogger(logr.New(otelLog{log}))
	hushed := log.Sample(&zerolog.BurstSampler{Burst: 1, Period: traceReminder})
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { hushed.Warn().Err(err).Msg("cannot export traces") }))

	service, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "scaler-worker"), attribute.String("service.version", cli.Version())),
		resource.WithHost(), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("set up tracing: %w", err)
	}
	provider = sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(service))
	log.Info().Msg("exporting traces")
	return provider, func() {
		flushing, cancel := context.WithTimeout(context.WithoutCancel(ctx), traceFlushTimeout)
		defer cancel()
		if err := provider.Shutdown(flushing); err != nil {
			log.Warn().Err(err).Msg("the last traces were not exported")
		}
	}, nil
}

// otelLog logs the SDK's complaints without their details, which quote a malformed header with its token.
type otelLog struct{ log zerolog.Logger }

func (o otelLog) Error(_ error, message string, _ ...any) {
	o.log.Warn().Str("step", message).Msg("tracing ignores a malformed OTEL_* setting")
}

func (otelLog) Init(logr.RuntimeInfo)            {}
func (otelLog) Enabled(int) bool                 { return false }
func (otelLog) Info(int, string, ...any)         {}
func (o otelLog) WithValues(...any) logr.LogSink { return o }
func (o otelLog) WithName(string) logr.LogSink   { return o }
