INTEGRATION_TOOLS += chromium=apt:chromium
INTEGRATION_TOOLS += curl=apt:curl
INTEGRATION_TOOLS += node=apt:nodejs
INTEGRATION_TOOLS += npm=apt:npm

.PHONY: screenshot

screenshot: ## Take docs/images/status-page.png again
	@sh .ci/install-tool chromium apt:chromium
	shots=$$(mktemp -d) && $(GO) test -tags integration -count=1 -run TestTour ./test/integration/statuspage -shots "$$shots" && \
		cp "$$shots/group.png" docs/images/status-page.png && rm -r "$$shots"
