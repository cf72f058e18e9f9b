DURATION  ?= 10m
UPGRADE   ?= yes
CHAOS_BIN := .tools/chaos

.PHONY: chaos chaos-short

# The tests' build flags, so that their build cache serves. The server is the version that go.mod names.
chaos: ## Run workers, a gateway, a NATS cluster and the simulated clouds through faults, and count what went wrong (DURATION=10m SEED=n FAULTS=regexp UPGRADE=)
	$(GO) build -o $(CHAOS_BIN)/ ./test/chaos ./cmd/scaler-worker ./cmd/scaler-publisher github.com/nats-io/nats-server/v2
	$(if $(UPGRADE),released=$$(sh .ci/build-released) &&) exec $(CHAOS_BIN)/chaos -programs $(CHAOS_BIN) -duration $(DURATION) -faults '$(FAULTS)' \
		$(if $(SEED),-seed $(SEED)) $(if $(UPGRADE),-released "$$released/bin/scaler-worker")

chaos-short: ## The same with a draw of the faults and no rolling update, in about a minute and a half
	@$(MAKE) --no-print-directory chaos DURATION=40s UPGRADE=
