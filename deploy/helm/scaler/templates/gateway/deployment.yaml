{{- include "scaler.gateway.check" . -}}
{{- if .Values.gateway.tokens -}}
{{- $gateway := list . "gateway" -}}
{{- $values := .Values.gateway -}}
{{- $nats := include "scaler.gateway.nats" . | fromJson -}}
{{- $files := include "scaler.gateway.files" . | fromJson -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "scaler.metadata" $gateway | nindent 2 }}
spec:
  replicas: {{ int $values.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  minReadySeconds: 5
  selector:
    matchLabels:
      {{- include "scaler.selector" $gateway | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "scaler.labels" $gateway | fromYaml) ($values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- $annotations := deepCopy ($values.podAnnotations | default dict) }}
      {{- /* As part of the pod, the file rolls the gateways when it changes, and a pod that restarts keeps its own. */}}
      {{- with $values.connectors }}
      {{- $_ := set $annotations "scaler/connectors" (toYaml (dict "connectors" .)) }}
      {{- end }}
      {{- with $annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      {{- include "scaler.pod" $gateway | nindent 6 }}
      containers:
        - {{ include "scaler.container" $gateway | indent 10 | trim }}
          command: [scaler-publisher, serve]
          {{- /* The kubelet does the sleeping, as the image has no shell. It has done so by default since 1.30. */}}
          {{- if and $values.preStopSeconds (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) }}
          lifecycle:
            preStop:
              sleep: {seconds: {{ int $values.preStopSeconds }}}
          {{- end }}
          ports:
            - {name: http, containerPort: 8081}
            {{- if ($values.nodes).enabled }}
            - {name: nodes, containerPort: 8082}
            {{- end }}
            {{- if $values.grpc.enabled }}
            - {name: grpc, containerPort: 8086}
            {{- end }}
          env:
            {{- $settings := dict "LISTEN" ":8081" "LOG_LEVEL" $values.logLevel }}
            {{- if ($values.nodes).enabled }}
            {{- $_ := set $settings "NODE_LISTEN" ":8082" }}
            {{- end }}
            {{- if $values.connectors }}
            {{- $_ := set $settings "CONNECTORS" "/run/secrets/connectors/connectors.yaml" }}
            {{- end }}
            {{- with $values.grpc }}
            {{- if .enabled }}
            {{- $_ := merge $settings (dict "GRPC_LISTEN" ":8086" "GRPC_SOURCE" .source "GRPC_GROUPS" (join "," .groups) "GRPC_GPU_LABEL" .gpuLabel) }}
            {{- end }}
            {{- end }}
            {{- range $name, $value := $settings }}
            {{- if $value }}
            - name: SCALER_{{ $name }}
              value: {{ quote $value }}
            {{- end }}
            {{- end }}
            {{- range $name, $_ := $files }}
            - name: SCALER_{{ upper $name | replace "-" "_" }}
              value: /run/secrets/gateway/{{ $name }}
            {{- end }}
            {{- include "scaler.nats.env" $nats | nindent 12 }}
            {{- with $values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          volumeMounts:
            - {name: gateway, mountPath: /run/secrets/gateway, readOnly: true}
            {{- if $values.connectors }}
            - {name: connectors, mountPath: /run/secrets/connectors, readOnly: true}
            {{- end }}
            {{- with include "scaler.nats.mount" $nats }}
            {{- nindent 12 . }}
            {{- end }}
      volumes:
        - name: gateway
          projected:
            sources:
              {{- range $name, $from := $files }}
              - secret:
                  name: {{ $from.secret | quote }}
                  items: [{key: {{ $from.key | quote }}, path: {{ $name }}}]
              {{- end }}
        {{- if $values.connectors }}
        - name: connectors
          projected:
            sources:
              - downwardAPI:
                  items: [{path: connectors.yaml, fieldRef: {fieldPath: "metadata.annotations['scaler/connectors']"}}]
              {{- with $values.connectorsSecret }}
              - secret: {name: {{ quote . }}}
              {{- end }}
        {{- end }}
        {{- with include "scaler.nats.volume" $nats }}
        {{- nindent 8 . }}
        {{- end }}
{{- end }}
