FROM --platform=$BUILDPLATFORM golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION=devel
RUN --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X github.com/weirq/weir/internal/version.Stamp=$VERSION" -o /out/ ./cmd/... ./loadtest

# Alpine has root certificates for https targets, and wget for health checks.
FROM alpine:3.22
RUN adduser -D -H -u 10001 weir && install -d -o weir -g weir /data
COPY --from=build /out/ /usr/local/bin/
USER 10001:10001
WORKDIR /data
EXPOSE 8080
CMD ["weir", "--help"]
