{{- if .Values.worker.disruptionBudget.enabled -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "scaler.metadata" (list . "worker") | nindent 2 }}
spec:
  maxUnavailable: {{ .Values.worker.disruptionBudget.maxUnavailable }}
  {{- /* Without NATS no worker is ready, and that must not hold up the draining of nodes. */}}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "scaler.selector" (list . "worker") | nindent 6 }}
{{- end }}
