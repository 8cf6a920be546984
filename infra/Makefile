# Exported, because the CDK comes back here to synthesise: see cdk.json.
export VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
export SETTINGS ?= settings.toml
export CDK_DISABLE_CLI_TELEMETRY := true

CDK := node_modules/.bin/cdk

.PHONY: synth settings bootstrap deploy diff rotate-origin-secret request-quota recover-key destroy destroy-everything

# Needs no AWS account.
synth: $(SETTINGS)
	go run ./cmd/synth --settings '$(SETTINGS)' --version '$(VERSION)'

settings: $(SETTINGS)

# make deploy bootstraps a region that needs it. This also updates an old bootstrap.
bootstrap: $(SETTINGS) $(CDK)
	$(CDK) $@

deploy diff rotate-origin-secret: $(CDK)

deploy diff rotate-origin-secret request-quota recover-key destroy destroy-everything:
	@echo 'Starting. Go first compiles what has changed, which may take a minute.'
	@go run ./cmd/deploy $@ --settings '$(SETTINGS)'

# It has no prerequisite, so it is never written over.
$(SETTINGS):
	go run ./cmd/settings > '$@.new' && mv '$@.new' '$@'
	@echo "wrote $(abspath $@), with every setting at its default" >&2

$(CDK): package-lock.json
	npm ci --no-audit --no-fund
	touch $@
