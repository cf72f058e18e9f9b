# The chart's values for the NATS of deploy/kubernetes/nats.yaml, in the same namespace.
nats:
  url: tls://nats-0.nats:4222,tls://nats-1.nats:4222,tls://nats-2.nats:4222
  user: worker
  password: {secret: nats-passwords, key: NATS_WORKER_PASSWORD}
  tls:
    ca: {secret: nats-tls, key: ca.crt}

worker:
  streamReplicas: 3

gateway:
  nats:
    user: operator
    password: {secret: nats-passwords, key: NATS_OPERATOR_PASSWORD}
