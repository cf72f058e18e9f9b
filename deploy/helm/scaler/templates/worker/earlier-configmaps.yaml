{{- /*
Helm deletes what a release no longer renders, and an old pod cannot be replaced without its ConfigMap. So those that
ReplicaSets still use stay in the release until the next upgrade. Unlike resource-policy: keep, this leaves none behind.
*/ -}}
{{- $deployment := include "scaler.name" (list . "worker") -}}
{{- $used := dict -}}
{{- range (lookup "apps/v1" "ReplicaSet" .Release.Namespace "").items -}}
{{- if and .spec.replicas .metadata.ownerReferences (eq (first .metadata.ownerReferences).name $deployment) -}}
{{- range .spec.template.spec.volumes -}}
{{- if eq .name "config" }}{{ $_ := set $used .configMap.name true }}{{ end -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- range $name, $_ := omit $used (include "scaler.worker.configMap" .) -}}
{{- with lookup "v1" "ConfigMap" $.Release.Namespace $name }}
---
{{ set (pick . "apiVersion" "kind" "immutable" "data") "metadata" (pick .metadata "name" "namespace" "labels") | toYaml }}
{{- end }}
{{- end }}
