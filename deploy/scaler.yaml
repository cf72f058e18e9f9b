# An example that needs no cloud: the local provider keeps one file a node.
#
#   scaler-worker check --config deploy/scaler.yaml
#   scaler-worker --config deploy/scaler.yaml

defaults:                 # any group setting
  pollInterval: 1s        # how often a group is listed while it changes
  resyncInterval: 1m      # and while it is idle
  retry: {initial: 1s, max: 1m, attempts: 8}

accounts:                 # one credential and API budget each
  dev:
    provider: local
    dir: ./nodes          # relative to this file

groups:                   # requests for NAME go to scale.request.NAME
  demo:
    account: dev
    max: 10
    spec: {instanceType: small, bootTime: 1s}
  web:
    account: dev
    min: 1
    max: 5
    spec: {instanceType: large, bootTime: 3s}
