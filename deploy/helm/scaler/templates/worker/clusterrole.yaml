{{- if .Values.worker.clusterAccess -}}
{{- $worker := list . "worker" -}}
{{- /* Releases in different namespaces may share a name. */ -}}
{{- $name := print .Release.Namespace ":" (include "scaler.name" $worker) -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "scaler.labels" $worker | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get]
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "scaler.labels" $worker | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $name }}}
subjects:
  - kind: ServiceAccount
    name: {{ include "scaler.worker.serviceAccount" . | quote }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
