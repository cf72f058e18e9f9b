GITEA_SOURCE  := conda:gitea=1.25.5
RUNNER_SOURCE := go:gitea.com/gitea/runner@v1.0.9-0.20260731160927-34bfa1915022

INTEGRATION_TOOLS += gitea=$(GITEA_SOURCE)
INTEGRATION_TOOLS += runner=$(RUNNER_SOURCE)

.PHONY: gitea-tools

bench: $(if $(or $(if $(ONLY),,all),$(findstring gitea,$(ONLY))),gitea-tools)

gitea-tools:
	@sh .ci/install-tool gitea $(GITEA_SOURCE) && sh .ci/install-tool runner $(RUNNER_SOURCE)
