# Rendered from deploy/helm/scaler by make manifests.
---
# Source: scaler/templates/worker/disruptionbudget.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: scaler-worker
  namespace: "scaler"
  labels:
    app.kubernetes.io/name: scaler
    app.kubernetes.io/instance: "scaler"
    app.kubernetes.io/component: worker
    app.kubernetes.io/version: "v0.1.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: scaler
      app.kubernetes.io/instance: "scaler"
      app.kubernetes.io/component: worker

---
# Source: scaler/templates/worker/serviceaccount.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "scaler-worker"
  namespace: "scaler"
  labels:
    app.kubernetes.io/name: scaler
    app.kubernetes.io/instance: "scaler"
    app.kubernetes.io/component: worker
    app.kubernetes.io/version: "v0.1.0"

---
# Source: scaler/templates/worker/configmap.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: scaler-worker-9eaf48386d
  namespace: "scaler"
  labels:
    app.kubernetes.io/name: scaler
    app.kubernetes.io/instance: "scaler"
    app.kubernetes.io/component: worker
    app.kubernetes.io/version: "v0.1.0"
immutable: true
data:
  "scaler.yaml": |
    accounts:
      dev: {provider: local, dir: /var/lib/scaler/nodes}
    groups:
      demo: {max: 10, spec: {instanceType: small, bootTime: 1s}}

---
# Source: scaler/templates/worker/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: scaler-worker
  namespace: "scaler"
  labels:
    app.kubernetes.io/name: scaler
    app.kubernetes.io/instance: "scaler"
    app.kubernetes.io/component: worker
    app.kubernetes.io/version: "v0.1.0"
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: scaler
    app.kubernetes.io/instance: "scaler"
    app.kubernetes.io/component: worker
  ports:
    - {name: http, port: 8080, targetPort: http}

---
# Source: scaler/templates/worker/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: scaler-worker
  namespace: "scaler"
  labels:
    app.kubernetes.io/name: scaler
    app.kubernetes.io/instance: "scaler"
    app.kubernetes.io/component: worker
    app.kubernetes.io/version: "v0.1.0"
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  minReadySeconds: 5
  selector:
    matchLabels:
      app.kubernetes.io/name: scaler
      app.kubernetes.io/instance: "scaler"
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels:
        app.kubernetes.io/component: worker
        app.kubernetes.io/instance: scaler
        app.kubernetes.io/name: scaler
        app.kubernetes.io/version: v0.1.0
    spec:
      serviceAccountName: "scaler-worker"
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        fsGroup: 65532
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: "kubernetes.io/hostname"
          whenUnsatisfiable: ScheduleAnyway
          maxSkew: 1
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: scaler
              app.kubernetes.io/instance: "scaler"
              app.kubernetes.io/component: worker
        - topologyKey: "topology.kubernetes.io/zone"
          whenUnsatisfiable: ScheduleAnyway
          maxSkew: 1
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: scaler
              app.kubernetes.io/instance: "scaler"
              app.kubernetes.io/component: worker
      containers:
        - name: worker
          image: "scaler:v0.1.0"
          imagePullPolicy: IfNotPresent
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 100m
              memory: 128Mi
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          terminationMessagePolicy: FallbackToLogsOnError
          ports:
            - {name: http, containerPort: 8080}
          env:
            - name: SCALER_CONFIG
              value: /etc/scaler/scaler.yaml
            - name: SCALER_LISTEN
              value: ":8080"
            - name: SCALER_LEASE
              value: "10s"
            - name: SCALER_LOG_LEVEL
              value: "info"
            - name: SCALER_REPLICAS
              value: "3"
            - name: SCALER_NATS_URL
              value: "tls://nats-0.nats:4222,tls://nats-1.nats:4222,tls://nats-2.nats:4222"
            - name: SCALER_NAMESPACE
              value: "scale"
            - name: SCALER_NATS_USER
              value: "worker"
            - name: SCALER_NATS_PASSWORD
              valueFrom:
                secretKeyRef: {name: "nats-passwords", key: "NATS_WORKER_PASSWORD"}
            - name: SCALER_NATS_CA
              value: /run/secrets/nats/ca
          volumeMounts:
            - {name: config, mountPath: /etc/scaler, readOnly: true}
            - {name: data, mountPath: /var/lib/scaler}
            - {name: nats, mountPath: /run/secrets/nats, readOnly: true}
      volumes:
        - name: config
          configMap: {name: scaler-worker-9eaf48386d}
        - name: data
          emptyDir: {}
        - name: nats
          projected:
            sources:
              - secret:
                  name: "nats-tls"
                  items: [{key: "ca.crt", path: ca}]
