{{- define "scaler.gateway.check" -}}
{{- with .Values.gateway -}}
{{- if and (not .tokens) (or .grpc.enabled (.nodes).enabled .connectors .tls.cert .tls.key) }}{{ fail "gateway.tokens is required: without it no gateway runs" }}{{ end -}}
{{- if ne (empty .tls.cert) (empty .tls.key) }}{{ fail "gateway.tls.cert and gateway.tls.key go together" }}{{ end -}}
{{- if and .grpc.enabled (not (and .grpc.cert .grpc.key .grpc.clientCA)) }}{{ fail "gateway.grpc needs cert, key and clientCA" }}{{ end -}}
{{- if and (not .connectorsSecret) (regexMatch `(?i)file":` (toJson .connectors)) }}{{ fail "gateway.connectorsSecret is required: the Secret with the files that gateway.connectors names" }}{{ end -}}
{{- if ge (int .preStopSeconds) (int .terminationGracePeriodSeconds) -}}
{{- fail "gateway.preStopSeconds must be below gateway.terminationGracePeriodSeconds, which includes it" -}}
{{- end -}}
{{- if and .tokens (include "scaler.gateway.logsIn" $.Values.nats) (not (include "scaler.gateway.logsIn" .nats)) -}}
{{- fail "gateway.nats needs a login: the workers' is not shared, since it should not be able to send requests" -}}
{{- end -}}
{{- end -}}
{{- end -}}

{{- define "scaler.gateway.logsIn" -}}
{{- if or .user .token .creds .nkey .tls.cert }}true{{ end -}}
{{- end -}}

{{/* The workers' NATS with the gateway's login, as JSON. */}}
{{- define "scaler.gateway.nats" -}}
{{- $shared := dict "path" "gateway.nats" "url" .Values.nats.url "namespace" .Values.nats.namespace "domain" .Values.nats.domain "tls" (pick .Values.nats.tls "ca" "handshakeFirst") -}}
{{- merge $shared (deepCopy .Values.gateway.nats) | toJson -}}
{{- end -}}

{{/* The gateway's own files, as JSON: each is named after its flag. */}}
{{- define "scaler.gateway.files" -}}
{{- with .Values.gateway -}}
{{- $files := dict "tokens" .tokens -}}
{{- if .tls.cert }}{{ $_ := merge $files (dict "tls-cert" .tls.cert "tls-key" .tls.key) }}{{ end -}}
{{- if .grpc.enabled }}{{ $_ := merge $files (dict "grpc-cert" .grpc.cert "grpc-key" .grpc.key "grpc-client-ca" .grpc.clientCA) }}{{ end -}}
{{- toJson $files -}}
{{- end -}}
{{- end -}}
