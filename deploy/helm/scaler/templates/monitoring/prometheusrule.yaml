{{- if .Values.prometheusRule.enabled -}}
{{- $metadata := include "scaler.metadata" (list . "worker") | fromYaml -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- merge $metadata (dict "labels" (.Values.prometheusRule.labels | default dict)) | toYaml | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | required "the chart lacks files/alerts.yaml" | trim | nindent 2 }}
{{- end }}
