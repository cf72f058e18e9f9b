OLDEST_NATS     := v$(shell sed -n 's/^const OldestServer = "\(.*\)"/\1/p' internal/broker/jsapi/version.go)
OLDEST_MODFILE  := .tools/oldest.mod
OLDEST_PACKAGES ?= ./test/links ./test/secured ./test/streams ./internal/broker/store ./internal/broker/jsapi ./internal/runtime/feed ./internal/broker/membership ./pkg/idempotency ./pkg/client
# It makes streams with settings that the oldest server lacks.
OLDEST_SKIPPED  := TestSettingsThatCannotBeRepairedAreNamed

.PHONY: test-oldest-nats

test-integration: test-oldest-nats

# The tests' servers run in their own process, so another go.mod is all it takes. The programs are built as they ship.
test-oldest-nats: ## Run the NATS tests, clusters included, on the oldest nats-server that scaler supports
	mkdir -p .tools && cp go.mod $(OLDEST_MODFILE) && cp go.sum $(OLDEST_MODFILE:.mod=.sum)
	$(GO) mod edit -replace github.com/nats-io/nats-server/v2=github.com/nats-io/nats-server/v2@$(OLDEST_NATS) $(OLDEST_MODFILE)
	$(GO) test $(PACKAGES_AT_ONCE) -modfile $(OLDEST_MODFILE) -mod mod -count=1 -skip $(OLDEST_SKIPPED) $(OLDEST_PACKAGES)
