# Three workers and a gateway on three NATS servers with TLS and users, all on one host. From the project's root:
#
#   deploy/make-secrets
#   docker compose -f deploy/compose.yaml up --build --wait
#   docker compose -f deploy/compose.yaml run --rm publisher set demo 3 --wait
name: scaler

x-nats: &nats
  image: nats:2.15.3-alpine
  command: [nats-server, --config, /etc/nats/nats.conf]
  env_file: [secrets/passwords.env]
  restart: unless-stopped
  read_only: true
  healthcheck:
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
    interval: 5s
    start_period: 2m

x-nats-environment: &nats-environment
  NATS_STORE_DIR: /data
  NATS_CLIENT_LISTEN: 0.0.0.0:4222
  NATS_ROUTE_LISTEN: 0.0.0.0:6222
  NATS_MONITOR_LISTEN: 0.0.0.0:8222
  NATS_ROUTES: "[nats://nats-0:6222, nats://nats-1:6222, nats://nats-2:6222]"
  NATS_TLS_CERT: /etc/nats-tls/tls.crt
  NATS_TLS_KEY: /etc/nats-tls/tls.key
  NATS_TLS_CA: /etc/nats-tls/ca.crt

x-mounts:
  - &nats-config ./nats:/etc/nats:ro
  - &ca ./secrets/ca.crt:/etc/nats-tls/ca.crt:ro
  - &cert ./secrets/tls.crt:/etc/nats-tls/tls.crt:ro
  - &key ./secrets/tls.key:/etc/nats-tls/tls.key:ro

x-scaler: &scaler
  build: {context: ..}
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    nats-0: {condition: service_healthy}
    nats-1: {condition: service_healthy}
    nats-2: {condition: service_healthy}

x-scaler-environment: &scaler-environment
  SCALER_NATS_URL: tls://nats-0:4222,tls://nats-1:4222,tls://nats-2:4222
  SCALER_NATS_CA: /etc/nats-tls/ca.crt

services:
  nats-0:
    <<: *nats
    environment: {<<: *nats-environment, NATS_SERVER_NAME: nats-0}
    volumes: [*nats-config, *ca, *cert, *key, "nats-0:/data"]
    ports: ["127.0.0.1:4222:4222"]
  nats-1:
    <<: *nats
    environment: {<<: *nats-environment, NATS_SERVER_NAME: nats-1}
    volumes: [*nats-config, *ca, *cert, *key, "nats-1:/data"]
  nats-2:
    <<: *nats
    environment: {<<: *nats-environment, NATS_SERVER_NAME: nats-2}
    volumes: [*nats-config, *ca, *cert, *key, "nats-2:/data"]

  worker:
    <<: *scaler
    deploy: {replicas: 3}
    restart: unless-stopped
    stop_grace_period: 30s
    env_file:
      - secrets/worker.env
      # Cloud credentials, such as HCLOUD_TOKEN.
      - {path: secrets/cloud.env, required: false}
    environment:
      <<: *scaler-environment
      SCALER_CONFIG: /var/lib/scaler/scaler.yaml
      SCALER_REPLICAS: "3"
    # The local provider's ./nodes lies beside the configuration, in a volume that all workers share.
    volumes: [*ca, "nodes:/var/lib/scaler", "./scaler.yaml:/var/lib/scaler/scaler.yaml:ro"]

  gateway:
    <<: *scaler
    restart: unless-stopped
    stop_grace_period: 30s
    entrypoint: [scaler-publisher]
    command: [serve]
    env_file: [secrets/operator.env]
    environment:
      <<: *scaler-environment
      SCALER_LISTEN: ":8081"
      SCALER_TOKENS: /etc/scaler/tokens.yaml
    volumes: [*ca, "./secrets/tokens.yaml:/etc/scaler/tokens.yaml:ro"]
    ports: ["127.0.0.1:8081:8081"]

  publisher:
    <<: *scaler
    profiles: [tools]
    entrypoint: [scaler-publisher]
    env_file: [secrets/operator.env]
    environment: *scaler-environment
    volumes: [*ca]

volumes:
  nats-0:
  nats-1:
  nats-2:
  nodes:
