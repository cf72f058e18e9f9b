package main

import (
	"strings"
	"testing"
)

func TestTracingNeedsAnEndpoint(t *testing.T) {
	t.Parallel()
	const endpoint = "OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:1 "
	for variables, want := range map[string]string{
		"": "off",
		"OTEL_SERVICE_NAME=a OTEL_EXPORTER_OTLP_PROTOCOL=grpc": "off",
		endpoint:                               "on",
		endpoint + "OTEL_TRACES_EXPORTER=OTLP": "on",
		"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=https://127.0.0.1:1/v1/traces":              "on",
		endpoint + "OTEL_SDK_DISABLED=True":                                             "off",
		endpoint + "OTEL_TRACES_EXPORTER=none":                                          "off",
		endpoint + "OTEL_TRACES_EXPORTER=zipkin":                                        "must be otlp or none",
		endpoint + "OTEL_EXPORTER_OTLP_PROTOCOL=grpc":                                   "http/protobuf",
		"OTEL_TRACES_EXPORTER=otlp":                                                     "there is no default",
		"OTEL_EXPORTER_OTLP_ENDPOINT=collector:4318":                                    "must be a URL",
		endpoint + "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=http://me:hush-hush@127.0.0.1:x": "TRACES_ENDPOINT must be a URL",
	} {
		environment := map[string]string{}
		for variable := range strings.FieldsSeq(variables) {
			name, value, _ := strings.Cut(variable, "=")
			environment[name] = value
		}
		got := "off"
		if on, err := tracingWanted(func(name string) string { return environment[name] }); err != nil {
			got = err.Error()
		} else if on {
			got = "on"
		}
		if !strings.Contains(got, want) || (len(want) <= len("off") && got != want) || strings.Contains(got, "hush-hush") {
			t.Errorf("%q: got %q, want %q", variables, got, want)
		}
	}
}
