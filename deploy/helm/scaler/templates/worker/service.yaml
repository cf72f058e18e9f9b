{{- /* Only for finding metrics. A worker that is not ready has the ones that matter most. */ -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "scaler.metadata" (list . "worker") | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "scaler.selector" (list . "worker") | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
