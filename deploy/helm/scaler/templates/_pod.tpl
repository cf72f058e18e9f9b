{{/* What the pods of every component have in common. Each takes (list $ "component"). */}}

{{- define "scaler.pod" -}}
{{- $root := first . -}}
{{- $component := . -}}
{{- $values := index $root.Values (last .) -}}
{{- /* Service links would set SCALER_* variables, which the programs read as flags. */ -}}
enableServiceLinks: false
terminationGracePeriodSeconds: {{ int $values.terminationGracePeriodSeconds }}
{{- with $root.Values.podSecurityContext }}
securityContext:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with $root.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- with $values.spread }}
topologySpreadConstraints:
  {{- range . }}
  - topologyKey: {{ quote .topologyKey }}
    whenUnsatisfiable: {{ .whenUnsatisfiable }}
    maxSkew: 1
    {{- /* Otherwise a roll spreads new pods around old ones, and leaves them bunched. */}}
    matchLabelKeys: [pod-template-hash]
    labelSelector:
      matchLabels:
        {{- include "scaler.selector" $component | nindent 8 }}
  {{- end }}
{{- end }}
{{- range $key, $value := pick $values "nodeSelector" "affinity" "tolerations" "priorityClassName" }}
{{- if $value }}
{{ dict $key $value | toYaml }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "scaler.container" -}}
{{- $root := first . -}}
name: {{ last . }}
image: {{ include "scaler.image" $root | quote }}
imagePullPolicy: {{ $root.Values.image.pullPolicy }}
{{- with $root.Values.securityContext }}
securityContext:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with (index $root.Values (last .)).resources }}
resources:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- $scheme := ternary ", scheme: HTTPS" "" (dig "tls" "cert" dict (index $root.Values (last .)) | empty | not) }}
{{- /* Liveness leaves NATS out: a restart does not mend an outage. */}}
livenessProbe:
  httpGet: {path: /healthz, port: http{{ $scheme }}}
  periodSeconds: 10
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: http{{ $scheme }}}
  periodSeconds: 5
  timeoutSeconds: 3
terminationMessagePolicy: FallbackToLogsOnError
{{- end -}}

{{- define "scaler.disruptionBudget" -}}
{{- $budget := (index (first .).Values (last .)).disruptionBudget -}}
{{- if $budget.enabled -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "scaler.metadata" . | nindent 2 }}
spec:
  maxUnavailable: {{ $budget.maxUnavailable }}
  {{- /* Without NATS no pod is ready, and that must not hold up the draining of nodes. */}}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "scaler.selector" . | nindent 6 }}
{{- end -}}
{{- end -}}
