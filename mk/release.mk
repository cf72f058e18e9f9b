PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST      ?= dist
PREFIX    ?= /usr/local
IMAGE     ?= scaler:$(VERSION)
# docker, podman or buildah
BUILDER   ?= docker

.PHONY: dist install uninstall image

dist install image: VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)

dist: ## Build an archive for each of PLATFORMS, and their checksums, into dist/
	sh .ci/dist '$(DIST)' '$(VERSION)' '$(LDFLAGS)' $(PLATFORMS)

# Root often has no Go on its PATH, so "make && sudo make install" installs what is built.
install: ## Build, where Go is at hand, and copy both programs to PREFIX/bin (/usr/local/bin)
	@if command -v $(GO) >/dev/null; then $(MAKE) --no-print-directory build VERSION='$(VERSION)'; \
	else echo "$(GO) is not on PATH: installing what make build left in bin/"; fi
	mkdir -p '$(DESTDIR)$(PREFIX)/bin'
	install -m 755 bin/scaler-worker bin/scaler-publisher '$(DESTDIR)$(PREFIX)/bin/'

uninstall: ## Delete both programs from PREFIX/bin
	rm -f '$(DESTDIR)$(PREFIX)/bin/scaler-worker' '$(DESTDIR)$(PREFIX)/bin/scaler-publisher'

image: ## Build the container image as IMAGE, with BUILDER (docker)
	$(BUILDER) build --build-arg VERSION='$(VERSION)' -t '$(IMAGE)' .
