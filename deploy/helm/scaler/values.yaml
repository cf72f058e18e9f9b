# docs/deploy.md goes from nothing to running workers. Secrets are only ever named here, never given.

# Where you pushed the image that make image built.
image:
  repository: scaler
  tag: ""                # default: the chart's appVersion
  digest: ""             # sha256:..., which outranks the tag
  pullPolicy: IfNotPresent
  pullSecrets: []        # names of Secrets

fullnameOverride: ""     # the start of each object's name; default: from the release's name

# The text of scaler.yaml: --set-file config=scaler.yaml. A change rolls the workers.
# This one is for a first look only: each pod has its own ./nodes, so a group loses its nodes when it moves.
config: |
  accounts:
    dev: {provider: local, dir: /var/lib/scaler/nodes}
  groups:
    demo: {max: 10, spec: {instanceType: small, bootTime: 1s}}

# File name to text, laid beside scaler.yaml in a ConfigMap. A change rolls the workers.
configFiles: {}

nats:
  url: ""                # required: one server's URL or several with commas, without credentials
  namespace: scale       # the prefix of subjects and stream names
  domain: ""             # the JetStream domain that holds the streams, when url is a leaf node
  inboxPrefix: ""
  user: ""
  # Each of these is {secret: NAME, key: KEY}. Files follow their Secret; a password, token or nkey needs a restart.
  password: {}
  token: {}
  creds: {}
  nkey: {}
  tls:
    handshakeFirst: false  # for a server with tls.handshake_first
    ca: {}
    cert: {}
    key: {}

worker:
  replicas: 3            # not used with autoscaling
  lease: 10s
  retention: ""          # default: 168h
  historyRetention: ""   # default: 400d
  streamReplicas: 0      # default: 3 on a cluster, else 1
  maxCalls: 0            # default: no limit
  logLevel: info

  # Cloud credentials. Each key of these Secrets becomes a variable, such as HCLOUD_TOKEN.
  envFromSecrets: []
  # Each of these Secrets is mounted at /run/secrets/scaler/NAME/, for accounts that name credential files.
  secretMounts: []
  env: []                # more container variables, such as OTEL_EXPORTER_OTLP_ENDPOINT
  extraVolumes: []
  extraVolumeMounts: []

  # No CPU limit: a throttled worker can miss its heartbeat and lose its groups.
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 512Mi}

  # A handover takes under a second while NATS answers, and its last writes are bounded when it does not.
  terminationGracePeriodSeconds: 30

  serviceAccount:
    create: true
    name: ""             # default: the Deployment's name; required if create is false
    annotations: {}      # for a cloud's workload identity

  # For groups with drain.via or readiness set to kubernetes. It mounts the account's token and grants it the
  # ClusterRole of docs/kubernetes.md, which can evict any pod and delete any Node.
  clusterAccess: false

  disruptionBudget:
    enabled: true
    maxUnavailable: 1

  # Pods are spread evenly over each of these node labels.
  spread:
    - {topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway}
    - {topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway}
  # Keep workers off the nodes that they scale: a group at zero cannot start its own worker.
  nodeSelector: {}
  affinity: {}
  tolerations: []
  priorityClassName: ""
  podAnnotations: {}
  podLabels: {}

  # Needs metrics-server. One group is served by one worker, so more workers help only with many groups.
  autoscaling:
    enabled: false
    minReplicas: 3
    maxReplicas: 10
    targetCPUUtilization: 80

# scaler-publisher serve. It runs only if tokens is set.
gateway:
  # Like each {} down to grpc, this is {secret: NAME, key: KEY}: a file of "source: token" lines.
  tokens: {}
  tls:                   # for HTTPS
    cert: {}
    key: {}

  # Its own login, with the rights of deploy/nats's operator. The URL, namespace and authority are the workers'.
  nats:
    inboxPrefix: ""
    user: ""
    password: {}
    token: {}
    creds: {}
    nkey: {}
    tls:
      cert: {}
      key: {}

  # cluster-autoscaler's externalgrpc provider, on port 8086. It needs all three files.
  grpc:
    enabled: false
    cert: {}
    key: {}
    clientCA: {}
    source: cluster-autoscaler
    # Name this cluster's groups, such as ["k8s-*"]. With none, cluster-autoscaler may resize every group.
    groups: []
    gpuLabel: ""         # default: the one in the groups' templates

  # Moves the routes by which nodes check in to port 8082 and a Service of their own, which serves nothing else.
  nodes:
    enabled: false
    service:
      type: ClusterIP
      port: 8082
      annotations: {}

  # What connectors.yaml has under "connectors". Each ...File key names a key of connectorsSecret.
  connectors: {}
  connectorsSecret: ""

  replicas: 2
  # A pod that is to go serves on for this long, until Services and load balancers have dropped it. Needs Kubernetes 1.30.
  preStopSeconds: 5
  logLevel: info
  service:
    type: ClusterIP
    port: 8081
    annotations: {}

  # From here on, as for the workers.
  env: []
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 512Mi}
  terminationGracePeriodSeconds: 30
  disruptionBudget:
    enabled: true
    maxUnavailable: 1
  spread:
    - {topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway}
    - {topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway}
  nodeSelector: {}
  affinity: {}
  tolerations: []
  priorityClassName: ""
  podAnnotations: {}
  podLabels: {}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}

securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

# Both need the Prometheus operator. Set labels to those that your Prometheus selects by.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

prometheusRule:
  enabled: false
  labels: {}
