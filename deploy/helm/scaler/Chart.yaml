apiVersion: v2
name: scaler
description: Workers that turn scale requests on NATS JetStream into nodes
type: application
version: 0.1.0
appVersion: v0.1.0
kubeVersion: ">=1.27.0-0"
home: https://github.com/scaler/scaler
