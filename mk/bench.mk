.PHONY: bench

bench: build ## Measure the figures of docs/performance.md on an idle machine (ONLY=burst,latency picks some; ROUNDS=3)
	$(CGO) $(GO) run $(BUILD_FLAG) ./test/bench -bin bin -only '$(ONLY)' $(if $(ROUNDS),-rounds $(ROUNDS))
