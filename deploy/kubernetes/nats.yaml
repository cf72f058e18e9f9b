# Three NATS servers that run the files of deploy/nats. docs/deploy.md makes what they need first:
# the ConfigMap nats and the Secrets nats-tls and nats-passwords.
apiVersion: v1
kind: Service
metadata:
  name: nats
  namespace: scaler
  labels: {app.kubernetes.io/name: nats}
spec:
  clusterIP: None
  # No server is ready until they have found each other.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: nats}
  ports:
    - {name: client, port: 4222, appProtocol: tcp}
    - {name: route, port: 6222, appProtocol: tcp}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: nats
  namespace: scaler
  labels: {app.kubernetes.io/name: nats}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: nats}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: nats
  namespace: scaler
  labels: {app.kubernetes.io/name: nats}
spec:
  replicas: 3
  serviceName: nats
  # The first server cannot become ready alone.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: nats}
  template:
    metadata:
      labels: {app.kubernetes.io/name: nats}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Longer than lame_duck_duration.
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      # One server a node, where there are three nodes. A smaller cluster still gets all three.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor
          maxSkew: 1
          labelSelector:
            matchLabels: {app.kubernetes.io/name: nats}
        - topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          maxSkew: 1
          labelSelector:
            matchLabels: {app.kubernetes.io/name: nats}
      containers:
        - name: nats
          image: nats:2.15.3-alpine
          command: [nats-server, --config, /etc/nats/nats.conf]
          env:
            - name: NATS_SERVER_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - {name: NATS_STORE_DIR, value: /data}
            - {name: NATS_CLIENT_LISTEN, value: "0.0.0.0:4222"}
            - {name: NATS_ROUTE_LISTEN, value: "0.0.0.0:6222"}
            - {name: NATS_MONITOR_LISTEN, value: "0.0.0.0:8222"}
            - {name: NATS_ROUTES, value: "[nats://nats-0.nats:6222, nats://nats-1.nats:6222, nats://nats-2.nats:6222]"}
            - {name: NATS_TLS_CERT, value: /etc/nats-tls/tls.crt}
            - {name: NATS_TLS_KEY, value: /etc/nats-tls/tls.key}
            - {name: NATS_TLS_CA, value: /etc/nats-tls/ca.crt}
            # Go's collector does not see the container's limit by itself.
            - {name: GOMEMLIMIT, value: 800MiB}
          envFrom:
            - secretRef: {name: nats-passwords}
          ports:
            - {name: client, containerPort: 4222}
            - {name: route, containerPort: 6222}
            - {name: monitor, containerPort: 8222}
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          # The full check waits until this server's streams have caught up, so a roll never has two behind.
          startupProbe:
            httpGet: {path: /healthz, port: monitor}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 180
          readinessProbe:
            httpGet: {path: "/healthz?js-server-only=true", port: monitor}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: "/healthz?js-enabled-only=true", port: monitor}
            periodSeconds: 30
            timeoutSeconds: 5
          lifecycle:
            preStop:
              exec:
                command: [nats-server, --signal, ldm=1]
          volumeMounts:
            - {name: config, mountPath: /etc/nats, readOnly: true}
            - {name: tls, mountPath: /etc/nats-tls, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        - name: config
          configMap: {name: nats}
        - name: tls
          secret: {secretName: nats-tls, defaultMode: 288} # 0440
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
