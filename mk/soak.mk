SEEDS ?= 10000
FROM  ?= 0
TAIL  ?= 40

.PHONY: soak

soak: ## Run SEEDS (10000) simulated histories on all cores, starting at seed FROM (0)
	$(GO) test $(RACE_FLAG) -count=1 -timeout 0 -v -run '^TestSeeds$$' ./test/simulation -seeds $(SEEDS) -from $(FROM) -lines $(TAIL)
