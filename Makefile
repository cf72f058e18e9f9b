# Needs only Go and make. RACE=1 turns the race detector on, which also needs a C compiler.

GO       ?= go
FUZZTIME ?= 20s
TOOLS    := .tools/bin
DEMO_BIN := .tools/demo

GOLANGCI_LINT_VERSION := 2.12.2

# The outside programs that tests under test/integration run, one line each:
#   NAME=go:PACKAGE@VERSION    NAME=conda:PACKAGE=VERSION    NAME=apt:PACKAGE
INTEGRATION_TOOLS += nats=go:github.com/nats-io/natscli/nats@v0.5.0

RACE_FLAG  := $(if $(filter 1,$(RACE)),-race)
LDFLAGS     = $(if $(VERSION),-X github.com/scaler/scaler/internal/front/cli.version=$(VERSION))
# Without the race detector every build is made as a release is: static, free of local paths, and from one build cache.
CGO        := CGO_ENABLED=$(if $(RACE_FLAG),1,0)
BUILD_FLAG := $(or $(RACE_FLAG),-trimpath)

# Most tests wait more than they work.
PACKAGES_AT_ONCE := -p $(shell echo $$(($$(getconf _NPROCESSORS_ONLN) + 1)))

export GO

.DEFAULT_GOAL := build

# Each file adds the targets and INTEGRATION_TOOLS of one topic.
include $(wildcard mk/*.mk)

.PHONY: build demo test tools test-integration lint fuzz clean help

build: ## Build scaler-worker and scaler-publisher into bin/ (VERSION=v1.2.3 stamps them)
	$(CGO) $(GO) build $(BUILD_FLAG) -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...

# The EC2 SDK takes minutes to compile, so the demo has programs of its own without it. Those in bin/ are always whole.
demo: ## Watch two workers scale a group through a resend, a retry and a crash, and answer a claim from a spare
	$(CGO) $(GO) build $(BUILD_FLAG) -tags noec2 -o $(DEMO_BIN)/ ./cmd/...
	$(CGO) $(GO) run $(BUILD_FLAG) -tags noec2 ./test/demo $(DEMO_BIN)

test: ## Run the tests that need only Go
	$(GO) test $(RACE_FLAG) $(PACKAGES_AT_ONCE) ./...

tools: ## Install the outside programs that the integration tests run into .tools/
	@for tool in $(INTEGRATION_TOOLS); do sh .ci/install-tool "$${tool%%=*}" "$${tool#*=}" || exit; done

test-integration: tools ## Run the tests that use outside programs
	$(GO) test $(RACE_FLAG) $(PACKAGES_AT_ONCE) -tags integration -count=1 -timeout 30m ./test/integration/...

lint: ## Run go vet and golangci-lint, and check that go.mod is tidy
	@sh .ci/install-tool golangci-lint conda:golangci-lint=$(GOLANGCI_LINT_VERSION) \
		go:github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_LINT_VERSION)
	$(GO) vet ./...
	$(GO) vet -tags integration ./...
	$(TOOLS)/golangci-lint run --allow-parallel-runners ./...
	$(GO) mod tidy -diff

fuzz: ## Run each fuzz test for FUZZTIME (20s)
	@grep -rHo --include='*_test.go' '^func Fuzz[A-Za-z0-9_]*' cmd internal pkg test | while IFS=': ' read -r file _ name; do \
		echo "$$name in $${file%/*}"; \
		$(GO) test $(RACE_FLAG) -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) "./$${file%/*}" || exit; \
	done

clean: ## Delete what was built and the installed tools
	rm -rf bin dist .tools

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-18s %s\n", $$1, $$2}' $(MAKEFILE_LIST)
