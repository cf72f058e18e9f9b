apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "scaler.metadata" (list . "worker") | nindent 2 }}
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
