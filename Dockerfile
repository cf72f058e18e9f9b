ARG GO_IMAGE=golang:1.26

FROM --platform=$BUILDPLATFORM ${GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS
ARG TARGETARCH
ARG VERSION=devel
RUN GOOS=$TARGETOS GOARCH=$TARGETARCH make build VERSION="$VERSION"
RUN mkdir -p /out/etc /out/tmp /out/var/lib/scaler \
 && echo 'scaler:x:65532:65532::/var/lib/scaler:/sbin/nologin' >/out/etc/passwd \
 && echo 'scaler:x:65532:' >/out/etc/group \
 && chmod 1777 /out/tmp \
 && chown 65532:65532 /out/var/lib/scaler

FROM scratch
ARG VERSION=devel
LABEL org.opencontainers.image.title=scaler \
      org.opencontainers.image.description="Turns scale requests on NATS into nodes" \
      org.opencontainers.image.licenses=Apache-2.0 \
      org.opencontainers.image.version=$VERSION
COPY --from=build /out/ /
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /usr/share/zoneinfo /usr/share/zoneinfo
COPY --from=build /src/LICENSE /usr/share/doc/scaler/
COPY --from=build /src/bin/ /usr/local/bin/
ENV PATH=/usr/local/bin SCALER_LISTEN=:8080 SCALER_DATA_DIR=/var/lib/scaler
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
WORKDIR /var/lib/scaler
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/scaler-worker"]
