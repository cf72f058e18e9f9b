{{/* Names and labels. Those of a component, such as the worker, take (list $ "component"). */}}

{{- define "scaler.fullname" -}}
{{- $name := ternary .Release.Name (print .Release.Name "-scaler") (contains "scaler" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | replace "." "-" | trunc 50 | trimSuffix "-" -}}
{{- end -}}

{{- define "scaler.name" -}}
{{ include "scaler.fullname" (first .) }}-{{ last . }}
{{- end -}}

{{- define "scaler.selector" -}}
app.kubernetes.io/name: scaler
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "scaler.labels" -}}
{{ include "scaler.selector" . }}
app.kubernetes.io/version: {{ (first .).Values.image.tag | default (first .).Chart.AppVersion | trunc 63 | trimAll "._-" | quote }}
{{- end -}}

{{- define "scaler.metadata" -}}
name: {{ include "scaler.name" . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "scaler.labels" . | nindent 2 }}
{{- end -}}

{{- define "scaler.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end -}}
{{- end -}}

{{- define "scaler.worker.serviceAccount" -}}
{{- with .Values.worker.serviceAccount -}}
{{- if .create -}}
{{ .name | default (include "scaler.name" (list $ "worker")) }}
{{- else -}}
{{ required "worker.serviceAccount.name is required when worker.serviceAccount.create is false" .name }}
{{- end -}}
{{- end -}}
{{- end -}}

{{/* Named after its content, so that a change rolls the workers and reaches no running pod. */}}
{{- define "scaler.worker.configMap" -}}
{{ include "scaler.name" (list . "worker") }}-{{ list .Values.config .Values.configFiles | toJson | sha256sum | trunc 10 }}
{{- end -}}
