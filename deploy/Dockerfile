# Both programs in one image. From the repository's root: docker build -f deploy/Dockerfile -t bankbalance:dev .
FROM golang:1.27-alpine AS build
WORKDIR /src
COPY . .
ARG VERSION=dev
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X bankbalance/internal/cli.Version=$VERSION" -o bin/ ./cmd/balancer ./cmd/producer

# Alpine has the CA certificates for TLS, and wget for health checks.
FROM alpine:3.22
RUN adduser -D -H -u 10001 balancer && install -d -o 10001 -g 10001 /var/lib/balancer
COPY --from=build /src/bin/ /usr/local/bin/
USER 10001:10001
ENV BALANCER_STATE_DIR=/var/lib/balancer
ENV BALANCER_LISTEN=0.0.0.0:8080
EXPOSE 8080
CMD ["balancer"]
