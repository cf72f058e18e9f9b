{{- if .Values.gateway.tokens -}}
{{- $values := .Values.gateway -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "scaler.metadata" (list . "gateway") | nindent 2 }}
  {{- with $values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $values.service.type }}
  selector:
    {{- include "scaler.selector" (list . "gateway") | nindent 4 }}
  ports:
    - {name: {{ ternary "http" "https" (empty $values.tls.cert) }}, port: {{ int $values.service.port }}, targetPort: http}
    {{- if $values.grpc.enabled }}
    {{- /* Named so that a service mesh passes the mutual TLS through. */}}
    - {name: tls-grpc, port: 8086, targetPort: grpc}
    {{- end }}
{{- end }}
