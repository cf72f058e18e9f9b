{{- if .Values.gateway.tokens -}}
{{ include "scaler.disruptionBudget" (list . "gateway") }}
{{- end }}
