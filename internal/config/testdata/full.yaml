defaults:
  pollInterval: 3s
  retry: {initial: 2s, attempts: 5}
accounts:
  dev: {provider: files, dir: ./nodes}
  pools:
    provider: counting
    region: north
    rateLimit: {perSecond: 2.5}
    limits: {nodes: 100, cpu: 64, memory: 1Ti, gpu: 0}
  metal: {provider: packet, projectID: p-1, token: s3cret-token, settleTime: 0, endpoint: "http://127.0.0.1:9/v1"}
groups:
  demo: {account: dev, max: 10, spec: {size: small, bootTime: 90s, stock: 0}}
  gpu:
    account: pools
    max: 20
    spec: {poolID: pool-1}
    drain: {via: none}
    template: {cpu: 500m, memory: 15Gi, gpu: 1, pods: 110, instanceType: g1, labels: {Team: ml}, taints: ["gpu=true:NoSchedule"]}
  ci:
    account: metal
    min: 1
    max: 200
    heal: true
    resyncInterval: 1m
    callTimeout: 2m
    soldOutTime: 3m
    retry: {max: 30s}
    spec: {metro: sv, plan: small, billing: hourly, userData: s3cret-script, tags: [a, b], spot: true, labels: {b: "2", a: "1"}}
    fallbacks: [{metro: da}, {plan: large, userData: s3cret-other}]
    scaleDownDelay: 10m
    drain: {via: nats}
    rollout: {auto: true, maxSurge: 0, maxUnavailable: 2, readyTimeout: 5m}
    sources: {default: {}, Web: {max: 120, actions: [release, claim]}, mute: {max: 0, actions: []}}
    schedules:
      - {name: office, cron: "0 8 * * 1-5", timezone: Europe/Berlin, duration: 10h, count: 5}
      - {name: night, cron: "@daily", duration: 1h, count: 1}
  jobs:
    account: dev
    max: 50
    reuse: never
    spares: 3
    maxAge: 1d
    bootTimeout: 10m
    checkIn: {url: "https://scaler.example.com/", timeout: 1m}
    maxUnhealthy: 30%
    maxRemoval: 10
    admins: [ops, leads, ops]
    sources: {prod: {priority: 10}, batch: {priority: -1}}
    schedules: [{name: office, cron: "@daily", duration: 10h, spares: 8}]
