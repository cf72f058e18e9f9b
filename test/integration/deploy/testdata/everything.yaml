# Every option of the chart, but for those that exclude one here: nats.nkey and serviceAccount.create: false.
image:
  repository: registry.example.com/scaler
  tag: v1.2.3
  digest: sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
  pullPolicy: Always
  pullSecrets: [registry]
fullnameOverride: everything
config: |
  accounts:
    dev: {provider: local, dir: /var/lib/scaler/nodes}
  groups:
    office:
      max: 10
      schedules: [{name: day, cron: "0 8 * * 1-5", timezone: Europe/Berlin, duration: 10h, count: 5}]
configFiles:
  notes.txt: "{{ not a template }}"
nats:
  url: tls://nats.example.com:4222
  namespace: other
  inboxPrefix: _worker
  user: worker
  password: {secret: login, key: password}
  token: {secret: login, key: token}
  creds: {secret: login, key: worker.creds}
  tls:
    ca: {secret: authority, key: ca.crt}
    cert: {secret: client, key: tls.crt}
    key: {secret: client, key: tls.key}
worker:
  lease: 1m30s
  retention: 720h
  historyRetention: 800d
  streamReplicas: 5
  maxCalls: 1000000
  logLevel: debug
  envFromSecrets: [cloud]
  secretMounts: [cloud.files]
  env: [{name: TZ, value: UTC}]
  extraVolumes: [{name: scratch, emptyDir: {}}]
  extraVolumeMounts: [{name: scratch, mountPath: /tmp}]
  terminationGracePeriodSeconds: 45
  serviceAccount: {name: cloud-identity, annotations: {example.com/role: scaler}}
  clusterAccess: true
  disruptionBudget: {maxUnavailable: 25%}
  spread: [{topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule}]
  nodeSelector: {pool: system}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: [{matchExpressions: [{key: spot, operator: DoesNotExist}]}]
  tolerations: [{key: system, operator: Exists}]
  priorityClassName: system-cluster-critical
  podAnnotations: {example.com/scrape: "true"}
  podLabels: {team: platform, app.kubernetes.io/name: ignored}
  autoscaling: {enabled: true, minReplicas: 2, maxReplicas: 6, targetCPUUtilization: 70}
gateway:
  tokens: {secret: gateway, key: tokens.yaml}
  tls:
    cert: {secret: gateway, key: tls.crt}
    key: {secret: gateway, key: tls.key}
  nats:
    inboxPrefix: _gateway
    user: operator
    password: {secret: gateway, key: tokens.yaml}
    tls:
      cert: {secret: gateway, key: tls.crt}
      key: {secret: gateway, key: tls.key}
  grpc:
    enabled: true
    cert: {secret: gateway, key: tls.crt}
    key: {secret: gateway, key: tls.key}
    clientCA: {secret: authority, key: ca.crt}
    source: prod
    groups: ["k8s-*", office]
    gpuLabel: example.com/gpu
  nodes:
    enabled: true
    service: {type: LoadBalancer, port: 443, annotations: {example.com/scheme: public}}
  connectors:
    forge: {kind: gitea, url: "http://127.0.0.1:1", scope: orgs/acme, tokenFile: gitea.token, group: ci, labels: [vm], max: 50}
    slurm: {kind: slurm, group: ci}
  connectorsSecret: connectors
  replicas: 3
  logLevel: debug
  service: {type: LoadBalancer, port: 443, annotations: {example.com/internal: "true"}}
  env: [{name: TZ, value: UTC}]
  nodeSelector: {pool: system}
  tolerations: [{key: system, operator: Exists}]
  podAnnotations: {example.com/scrape: "false"}
  podLabels: {team: platform}
serviceMonitor: {enabled: true, interval: 15s, labels: {release: prometheus}}
prometheusRule: {enabled: true, labels: {release: prometheus}}
