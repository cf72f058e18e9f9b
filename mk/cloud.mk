.PHONY: demo-cloud

demo-cloud: build ## Scale a group in each simulated cloud through faults (STAY=1 keeps them up to try)
	$(CGO) $(GO) run $(BUILD_FLAG) ./test/demo -cloud $(if $(filter 1,$(STAY)),-stay) bin
