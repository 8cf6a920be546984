VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PREFIX ?= $(HOME)/.local
DIST ?= dist
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
FUZZTIME ?= 30s
SEEDS ?= 600
BENCH ?= .

LDFLAGS := -s -w -X github.com/opence-serverless/master/shared/master.Version=$(VERSION)
PACKAGES := ./... ./infra/... ./tests/...
# These drive built programs or CDK. The race detector can't see into those, and would compile CDK a second time.
# tests/e2e mostly waits, so it goes first, beside the others' compiling.
DRIVER_PACKAGES := ./tests/e2e ./tests/load ./infra/...
IN_PROCESS_PACKAGES = $(or $(filter-out $(shell go list -e $(DRIVER_PACKAGES)),$(shell go list -e $(PACKAGES))), \
	$(error go list found no packages))
FULL_FILES = $(shell grep -rl --include='*_test.go' --exclude-dir=.tools '^//go:build full' .)
FULL_TESTS = $(shell grep -ohE '^func (Test|Fuzz|Example)[[:alnum:]_]*' $(FULL_FILES) | cut -d ' ' -f 2 | paste -sd '|' -)
# .ci/install writes a line here for each test whose tool it couldn't get.
LEFT_OUT := $(wildcard .tools/left-out)
SKIP = $(if $(LEFT_OUT),-skip '$(shell cut -d ' ' -f 1 $(LEFT_OUT) | paste -sd '|' -)')
GOLANGCI_LINT := .tools/golangci-lint-v2.15.0

build-into = CGO_ENABLED=0 go build -trimpath -ldflags '$(LDFLAGS)' -o '$(1)/' ./cli/opence-master ./prober/cmd/prober

# Nothing that a test runs may dial out.
GO_TEST := AWS_EC2_METADATA_DISABLED=true CDK_DISABLE_CLI_TELEMETRY=true go test
# The race detector waits a second as each package ends, so there is one more package at a time than there are cores.
# SQLite is C turned into Go, and checking its pointers would take longer than running it.
RACE := -race -p $$(($$(getconf _NPROCESSORS_ONLN) + 1)) -gcflags='modernc.org/...=-d=checkptr=0'

.PHONY: build run demo install dist test-short test test-full lint soak fuzz bench cost synth deploy clean

build:
	$(call build-into,bin)

run: build
	@bin/opence-master serve

demo: build
	@bin/opence-master demo

install:
	$(call build-into,$(PREFIX)/bin)

dist:
	go run ./tools/dist -out '$(DIST)' -version '$(VERSION)' -ldflags '$(LDFLAGS)' $(PLATFORMS)

# The loop for someone who is editing. Go's cache answers for the packages that an edit doesn't reach.
# The cache can't see what tests/layers reads, so that one always runs.
test-short:
	@$(GO_TEST) -count=1 ./tests/layers
	@$(GO_TEST) $(filter-out %/tests/layers,$(IN_PROCESS_PACKAGES))
	@echo 'Left for make test: the race detector, and $(DRIVER_PACKAGES)'

# -count=1, because Go's cache can't see into the programs that a test runs.
test:
	@CGO_ENABLED=1 $(GO_TEST) $(RACE) -count=1 -timeout 30m $(IN_PROCESS_PACKAGES)
	$(GO_TEST) -count=1 -timeout 30m $(DRIVER_PACKAGES)

# Adds the tests in files with the build tag "full". They are slow, or need what .ci/install installs.
test-full: test
	@$(GO_TEST) -count=1 -timeout 30m -tags full -run '^($(FULL_TESTS))$$' $(SKIP) $(sort $(dir $(FULL_FILES)))
	@$(if $(LEFT_OUT),sed 's/^/LEFT OUT: /' $(LEFT_OUT))

lint: $(GOLANGCI_LINT)
	go build -ldflags '-s -w' $(PACKAGES)
	go vet -tags full $(PACKAGES)
	$(GOLANGCI_LINT) run $(PACKAGES)

$(GOLANGCI_LINT):
	GOBIN='$(CURDIR)/.tools' go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(subst .tools/golangci-lint-,,$@)
	mv .tools/golangci-lint $@

soak:
	$(GO_TEST) -timeout 0 ./tests/simulation -run TestTheInvariantsHold -seeds $(SEEDS)

# Go fuzzes one target at a time.
fuzz:
	@git grep -o '^func Fuzz[A-Za-z0-9]*' -- '*_test.go' | while IFS=': ' read -r file _ target; do \
		echo "$$target"; \
		$(GO_TEST) "./$$(dirname "$$file")" -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) || exit; \
	done

# BENCH picks benchmarks by name. SEED repeats the inputs of an earlier run.
bench:
	$(GO_TEST) -timeout 30m ./tests/load -run '^$$' -bench '$(BENCH)' -benchtime 1x $(if $(SEED),-seed $(SEED))

cost:
	@cd tests/cost && $(GO_TEST) -run TestTheBill -args -print -servers 20,100,512 $(ARGS)

synth deploy:
	@$(MAKE) --no-print-directory -C infra $@ VERSION='$(VERSION)'

clean:
	rm -rf bin dist infra/cdk.out
