DURATION  ?= 10m
CHAOS_BIN := .tools/chaos

.PHONY: chaos chaos-short

# The tests' build flags, so that their build cache serves. The server is the version that go.mod names.
chaos: ## Run workers, a gateway, a NATS cluster and the simulated clouds through faults, and count what went wrong (DURATION=10m SEED=n)
	$(GO) build -o $(CHAOS_BIN)/ ./test/chaos ./cmd/scaler-worker ./cmd/scaler-publisher github.com/nats-io/nats-server/v2
	exec $(CHAOS_BIN)/chaos -programs $(CHAOS_BIN) -duration $(DURATION) $(if $(SEED),-seed $(SEED))

chaos-short: ## The same with each kind of fault once, in about a minute
	@$(MAKE) --no-print-directory chaos DURATION=30s
