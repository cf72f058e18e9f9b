{{- if (.Values.gateway.nodes).enabled -}}
{{- $values := .Values.gateway -}}
{{- $metadata := include "scaler.metadata" (list . "gateway") | fromYaml -}}
{{- $_ := set $metadata "name" (include "scaler.name" (list . "nodes")) -}}
apiVersion: v1
kind: Service
metadata:
  {{- toYaml $metadata | nindent 2 }}
  {{- with $values.nodes.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $values.nodes.service.type }}
  selector:
    {{- include "scaler.selector" (list . "gateway") | nindent 4 }}
  ports:
    - {name: {{ ternary "http" "https" (empty $values.tls.cert) }}, port: {{ int $values.nodes.service.port }}, targetPort: nodes}
{{- end }}
