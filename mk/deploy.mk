HELM_SOURCE := conda:kubernetes-helm=4.2.0

INTEGRATION_TOOLS += helm=$(HELM_SOURCE)
INTEGRATION_TOOLS += etcd=conda:etcd=3.4.16
INTEGRATION_TOOLS += kube-apiserver=conda:kubernetes-server=1.34.3
INTEGRATION_TOOLS += kube-controller-manager=conda:kubernetes-server=1.34.3
INTEGRATION_TOOLS += kubectl=conda:kubernetes-client=1.34.3
INTEGRATION_TOOLS += docker-compose=conda:docker-compose=5.5.1
INTEGRATION_TOOLS += actionlint=conda:actionlint=1.7.12
INTEGRATION_TOOLS += openssl=apt:openssl
ifeq ($(shell uname -s),Linux)
INTEGRATION_TOOLS += systemd-analyze=apt:systemd
endif

MANIFESTS ?= deploy/kubernetes/scaler.yaml

.PHONY: manifests

manifests: ## Render deploy/kubernetes/scaler.yaml from the Helm chart
	@sh .ci/install-tool helm $(HELM_SOURCE)
	rendered=$$($(TOOLS)/helm template scaler deploy/helm/scaler --namespace scaler --values deploy/helm/nats-values.yaml) && \
		printf '# Rendered from deploy/helm/scaler by make manifests.\n%s\n' "$$rendered" >'$(MANIFESTS)'
