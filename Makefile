# Extra flags for go test, such as TESTFLAGS=-race.
TESTFLAGS ?=
LINTER = github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
PLAYWRIGHT = e2e/playwright/node_modules

.PHONY: build dist docs try test soak fuzz breaks test-devices lint standins bench

build:
	CGO_ENABLED=0 go build -trimpath -o bin/simlock ./cmd/simlock

# Every archive and package, in dist/. Nothing is published. GoReleaser sees no commit in a clone without a remote, so it is told.
dist:
	@scripts/need goreleaser
	PATH="$$PATH:$(CURDIR)/bin/goreleaser/bin" REVISION=$$(TZ=UTC git log -1 --date=format-local:%Y%m%d%H%M%S --format=%cd.g%h) \
		goreleaser release --snapshot --clean

docs:
	go test ./internal/manual -run ReferencesAreCurrent -update

try: build
	@scripts/need chromium
	@PATH="$(CURDIR)/bin:$$PATH" scripts/try

# Many tests wait on a device or an election, so more than one for each core saves time. Vetting is lint's.
PARALLEL ?= $$((2 * $$(getconf _NPROCESSORS_ONLN)))
test: $(PLAYWRIGHT)
	@scripts/need chromium adb curl jq
	@[ "$$(uname)" != Linux ] || scripts/need ip
	go test -timeout 30m -vet=off -parallel $(PARALLEL) $(TESTFLAGS) ./...

SEEDS ?= 10000
KILLS ?= 1000
ROUNDS ?= 10
soak:
	cd internal/engine/simulation && go test -timeout 0 $(TESTFLAGS) -seeds $(SEEDS)
	go test -timeout 0 $(TESTFLAGS) -v -count 1 ./e2e -run StormOfKills -kills $(KILLS)
	go test -timeout 0 $(TESTFLAGS) -v -count 1 ./e2e -run ManyLeases -leases 500
	go test -timeout 0 $(TESTFLAGS) -v -count 1 ./e2e -run CallersOwnADB -apk-mb 200
	go test -timeout 0 $(TESTFLAGS) -v -count 1 ./e2e -run AFleetOutlives -fleet-rounds $(ROUNDS)

FUZZTIME ?= 20s
fuzz:
	@scripts/fuzz $(FUZZTIME) $(TESTFLAGS)

# Breaks the rules of leases one at a time, and wants a test to fail for each. BREAKS=holder picks by name.
breaks:
	@scripts/need chromium
	go run ./internal/breaks "$$BREAKS"

# The conformance suite on real Xcode and a real Android SDK. PLATFORMS=ios runs one.
PLATFORMS ?= ios android
test-devices:
	go test -count 1 -p 1 -timeout 90m -tags devices -run TestRealDevices -v $(PLATFORMS:%=./internal/driver/%)

lint: $(PLAYWRIGHT)
	$(PLAYWRIGHT)/.bin/tsc -p internal/console
	go vet ./...
	GOOS=darwin GOARCH=arm64 go vet -tags devices,captures ./...
	go run $(LINTER) run

standins: build
	@scripts/need adb
	@scripts/standins

# BENCH="-quick day cli" passes flags and picks sections. A peer that cannot be installed is left out.
bench: build
	@scripts/need chromium adb node
	-@scripts/need etcd
	-@$(MAKE) -s bench/peers/node_modules
	go run ./bench $(BENCH)

bench/peers/node_modules: bench/peers/package-lock.json
	@echo "Installing agent-device and Playwright into $@ with npm."
	npm ci --prefix bench/peers --ignore-scripts --no-audit --no-fund
	@touch $@

$(PLAYWRIGHT): e2e/playwright/package-lock.json
	@scripts/need node
	npm ci --prefix e2e/playwright --no-audit --no-fund
	@touch $@
