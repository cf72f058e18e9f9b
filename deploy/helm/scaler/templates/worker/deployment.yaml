{{- $worker := list . "worker" -}}
{{- $values := .Values.worker -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "scaler.metadata" $worker | nindent 2 }}
spec:
  {{- if not $values.autoscaling.enabled }}
  replicas: {{ int $values.replicas }}
  {{- end }}
  {{- /* No old worker goes until a new one takes work, so a bad configuration stops the roll and nothing else. */}}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  minReadySeconds: 5
  selector:
    matchLabels:
      {{- include "scaler.selector" $worker | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "scaler.labels" $worker | fromYaml) ($values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with $values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "scaler.worker.serviceAccount" . | quote }}
      automountServiceAccountToken: {{ $values.clusterAccess | default false }}
      {{- include "scaler.pod" $worker | nindent 6 }}
      containers:
        - {{ include "scaler.container" $worker | indent 10 | trim }}
          ports:
            - {name: http, containerPort: 8080}
          env:
            - name: SCALER_CONFIG
              value: /etc/scaler/scaler.yaml
            - name: SCALER_LISTEN
              value: ":8080"
            {{- $settings := dict "LEASE" $values.lease "RETENTION" $values.retention "HISTORY_RETENTION" $values.historyRetention "LOG_LEVEL" $values.logLevel "REPLICAS" (int $values.streamReplicas) "MAX_CALLS" (int $values.maxCalls) }}
            {{- range $name, $value := $settings }}
            {{- if $value }}
            - name: SCALER_{{ $name }}
              value: {{ quote $value }}
            {{- end }}
            {{- end }}
            {{- include "scaler.nats.env" .Values.nats | nindent 12 }}
            {{- with $values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- with $values.envFromSecrets }}
          envFrom:
            {{- range . }}
            - secretRef: {name: {{ quote . }}}
            {{- end }}
          {{- end }}
          volumeMounts:
            - {name: config, mountPath: /etc/scaler, readOnly: true}
            - {name: data, mountPath: /var/lib/scaler}
            {{- with include "scaler.nats.mount" .Values.nats }}
            {{- nindent 12 . }}
            {{- end }}
            {{- range $index, $name := $values.secretMounts }}
            - {name: secret-{{ $index }}, mountPath: /run/secrets/scaler/{{ $name }}, readOnly: true}
            {{- end }}
            {{- with $values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ include "scaler.worker.configMap" . }}}
        - name: data
          emptyDir: {}
        {{- with include "scaler.nats.volume" .Values.nats }}
        {{- nindent 8 . }}
        {{- end }}
        {{- range $index, $name := $values.secretMounts }}
        - name: secret-{{ $index }}
          secret: {secretName: {{ quote $name }}}
        {{- end }}
        {{- with $values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
