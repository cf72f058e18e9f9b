# The generated code is committed, so only a change to the .proto needs this, and protoc with its standard
# imports (Debian: protobuf-compiler and libprotobuf-dev).

PROTOC_GEN_GO_GRPC_VERSION := v1.6.2

.PHONY: proto

proto: ## Generate the gRPC code for cluster-autoscaler (needs protoc)
	$(GO) build -o $(TOOLS)/ google.golang.org/protobuf/cmd/protoc-gen-go
	GOBIN=$(abspath $(TOOLS)) $(GO) install google.golang.org/grpc/cmd/protoc-gen-go-grpc@$(PROTOC_GEN_GO_GRPC_VERSION)
	protoc --plugin=$(TOOLS)/protoc-gen-go --plugin=$(TOOLS)/protoc-gen-go-grpc \
		--go_out=paths=source_relative:. --go-grpc_out=paths=source_relative:. internal/front/autoscaler/pb/provider.proto
