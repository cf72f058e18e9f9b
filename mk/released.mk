APIDIFF_SOURCE := go:golang.org/x/exp/cmd/apidiff@v0.0.0-20261211212107-2c960c75c82f

.PHONY: api fixture

api: ## Check that pkg/ is compatible with the last release
	@sh .ci/install-tool apidiff $(APIDIFF_SOURCE)
	sh .ci/check-api '$(CURDIR)/$(TOOLS)/apidiff'

fixture: ## Have the last release store work under way, as FIXTURE=test/released/testdata/NAME.json (Linux only)
	released=$$(sh .ci/build-released) && $(GO) run ./test/released/capture "$$released/bin" '$(FIXTURE)'
