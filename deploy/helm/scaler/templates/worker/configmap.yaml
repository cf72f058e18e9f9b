apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "scaler.worker.configMap" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "scaler.labels" (list . "worker") | nindent 4 }}
immutable: true
data:
  {{- range $name, $text := merge (dict "scaler.yaml" .Values.config) (.Values.configFiles | default dict) }}
  {{- /* A block reads better, but keeps only plain lines exactly as they are. */}}
  {{- if regexMatch `^[!-~][ -~]*\n([ -~]*\n)*[ -~]*[!-~]\n$` $text }}
  {{ quote $name }}: |
    {{- trimSuffix "\n" $text | nindent 4 }}
  {{- else }}
  {{ quote $name }}: {{ quote $text }}
  {{- end }}
  {{- end }}
