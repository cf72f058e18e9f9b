{{/* How a pod reaches NATS. Each takes values shaped like .Values.nats, with path if they are from elsewhere. */}}

{{- define "scaler.nats.check" -}}
{{- $path := .path | default "nats" -}}
{{- if not .url }}{{ fail "nats.url is required: workers that each ran their own NATS would all drive the same groups" }}{{ end -}}
{{- if contains "@" .url }}{{ fail "nats.url must hold no credentials: name a Secret in nats.password, nats.token, nats.creds or nats.nkey" }}{{ end -}}
{{- if and .creds .nkey }}{{ fail (printf "give %s.creds or %[1]s.nkey, not both" $path) }}{{ end -}}
{{- if and .password (not .user) }}{{ fail (printf "%s.password needs %[1]s.user" $path) }}{{ end -}}
{{- if ne (empty .tls.cert) (empty .tls.key) }}{{ fail (printf "%s.tls.cert and %[1]s.tls.key go together" $path) }}{{ end -}}
{{- end -}}

{{/* The settings that are files, as JSON: each is named after its --nats-* flag. */}}
{{- define "scaler.nats.files" -}}
{{- $files := dict -}}
{{- range $name, $from := dict "creds" .creds "nkey" .nkey "ca" .tls.ca "cert" .tls.cert "key" .tls.key -}}
{{- if $from }}{{ $_ := set $files $name $from }}{{ end -}}
{{- end -}}
{{- toJson $files -}}
{{- end -}}

{{- define "scaler.nats.env" -}}
{{- include "scaler.nats.check" . -}}
- name: SCALER_NATS_URL
  value: {{ .url | quote }}
- name: SCALER_NAMESPACE
  value: {{ .namespace | quote }}
{{- range $name, $value := dict "DOMAIN" .domain "TLS_FIRST" .tls.handshakeFirst "INBOX_PREFIX" .inboxPrefix "USER" .user }}
{{- if $value }}
- name: SCALER_NATS_{{ $name }}
  value: {{ $value | quote }}
{{- end }}
{{- end }}
{{- range $name, $from := dict "PASSWORD" .password "TOKEN" .token }}
{{- if $from }}
- name: SCALER_NATS_{{ $name }}
  valueFrom:
    secretKeyRef: {name: {{ $from.secret | quote }}, key: {{ $from.key | quote }}}
{{- end }}
{{- end }}
{{- range $name, $_ := include "scaler.nats.files" . | fromJson }}
- name: SCALER_NATS_{{ upper $name }}
  value: /run/secrets/nats/{{ $name }}
{{- end }}
{{- end -}}

{{- define "scaler.nats.mount" -}}
{{- if include "scaler.nats.files" . | fromJson -}}
- {name: nats, mountPath: /run/secrets/nats, readOnly: true}
{{- end -}}
{{- end -}}

{{- define "scaler.nats.volume" -}}
{{- with include "scaler.nats.files" . | fromJson -}}
- name: nats
  projected:
    sources:
      {{- range $name, $from := . }}
      - secret:
          name: {{ $from.secret | quote }}
          items: [{key: {{ $from.key | quote }}, path: {{ $name }}}]
      {{- end }}
{{- end -}}
{{- end -}}
