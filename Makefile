VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
BUILD   := -trimpath -ldflags '-s -w -X bankbalance/internal/cli.Version=$(VERSION)'
PROGRAMS  := ./cmd/balancer ./cmd/producer
PLATFORMS := linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
LINTER ?= go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.16.0

# The tests build the programs themselves, which Go's test cache cannot see: hence -count=1.
# Most of them wait for a broker, so more run at once than there are cores.
TEST      = go test -count=1 -parallel=6 -timeout=30m $(TESTFLAGS) $(PACKAGES)
PACKAGES ?= ./...
TEST_KAFKA_PORT ?= 19092

.PHONY: build demo test test-kafka lint lint-page bench profile simulate soak install dist clean

# bin/balancer and bin/producer.
build:
	CGO_ENABLED=0 go build $(BUILD) -o bin/ $(PROGRAMS)

# The balance job on an embedded broker.
demo: build
	bin/balancer demo

# Needs only Go. Takes flags for go test: make test TESTFLAGS='-race -run Halts' PACKAGES=./test
test:
	$(TEST)

# The same tests, and those that need real Kafka, on a broker of their own. Needs Java 25, Maven 3.10, Python 3.15, git, kcat, prometheus and docker-compose.
# For another version: make test-kafka KAFKA_VERSION=3.9.1
test-kafka:
	export KAFKA_PORT=$(TEST_KAFKA_PORT) && \
	broker=$$(scripts/kafka.sh start log.cleaner.backoff.ms=500 transaction.abort.timed.out.transaction.cleanup.interval.ms=1000) && \
	trap 'scripts/kafka.sh stop' EXIT && trap 'exit 130' INT TERM && \
	TEST_KAFKA=$$broker $(TEST)

# The page's JavaScript. Only this needs Node.js.
lint-page:
	cd internal/api/page && npm ci --ignore-scripts --no-audit --no-fund && npm run check

lint:
	go vet ./...
	$(LINTER) run ./...

# Speed and memory beside Kafka Streams. Takes flags: make bench BENCH=-h
bench:
	go run ./bench/cmd/bench $(BENCH)

# The profile that guides the compiler. Renew it after changing the path that a record takes.
profile:
	go build -pgo=off -o bin/profile/ $(PROGRAMS)
	set -e; for workload in drain payments mapped avro; do \
	  BALANCER_CPU_PROFILE=$(CURDIR)/bin/profile/$$workload.pgo \
	  go run ./bench/cmd/bench -only $$workload -product-only -runs 1 -scale 0.6 -bin bin/profile -out bin/profile; \
	done
	go tool pprof -proto bin/profile/*.pgo >cmd/balancer/default.pgo

# 10,000 seeded faults on simulated brokers. Takes flags: make simulate SIMULATE='-jobs join -seed 7 -faults 1 -log'
simulate:
	go test ./internal/simulator -count=1 -cpu=1 -timeout=1h -v -args -faults 10000 $(SIMULATE)

# A long run of seeded faults, on a broker that it starts itself. Takes flags: make soak SOAK='-jobs join -seed 7 -seeds 1'
soak:
	TEST_KAFKA=own go test ./bench/soak -count=1 -timeout=0 -v -args -seeds 10 -faults 30 $(SOAK)

# Into GOBIN, or Go's default for it.
install:
	CGO_ENABLED=0 go install $(BUILD) $(PROGRAMS)

# A static archive per platform in dist/, and their checksums.
dist:
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
	  name=bankbalance-$(VERSION)-$$platform; \
	  CGO_ENABLED=0 GOOS=$${platform%-*} GOARCH=$${platform#*-} go build $(BUILD) -o dist/$$name/ $(PROGRAMS); \
	  cp -R README.md docs dist/$$name/; \
	  tar -C dist -czf dist/$$name.tar.gz $$name; \
	  rm -r dist/$$name; \
	done
	cd dist && shasum -a 256 *.tar.gz >SHA256SUMS

clean:
	rm -rf bin dist
