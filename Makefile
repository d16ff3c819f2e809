# The tools are pinned in tools/go.mod, and Go keeps their builds in its cache.
tool = $(shell go -C tools tool -n $(1))

# Every module that has code.
MODULES = $(filter-out tools/,$(dir $(wildcard go.mod */go.mod */*/go.mod)))

.PHONY: test test-race test-long vet lint generate check-generated

test:
	go test ./...

test-race:
	go test -race ./...

# The tests that draw random inputs, with new seeds, for ten minutes or MINUTES.
test-long:
	go run ./internal/dev/withpostgres .ci/long $(MINUTES)

vet:
	for module in $(MODULES); do go -C $$module vet ./... || exit; done

lint:
	for module in $(MODULES); do (cd $$module && "$(or $(GOLANGCI_LINT),$(call tool,golangci-lint))" run $(PACKAGES)) || exit; done

# Run this after editing sql/ or migrations/.
generate:
	go run ./internal/dev/generate -sqlc "$(call tool,sqlc)"

check-generated:
	go run ./internal/dev/generate -check

.PHONY: surface dist

# Run this after a change to the public surface that is meant, and read the diff.
surface:
	UPDATE_SURFACE=1 go test -count=1 -run '^TestSurface' ./internal/dev/surface ./cmd/stint

# PLATFORMS, such as "linux/amd64 darwin/arm64", narrows the archives. VERSION overrides git's.
dist:
	PLATFORMS="$(PLATFORMS)" VERSION="$(VERSION)" .ci/dist

.PHONY: freeze

# Run this at a release: from then on its migrations cannot change.
freeze: check-generated
	sha256sum migrations/*.sql > migrations/frozen.sha256

.PHONY: bench

# BENCH takes the flags in bench/README.md. Only a run with none redraws the chart in docs/.
bench:
	cd bench && go run . $(or $(BENCH),-svg ../docs/old-snapshot.svg)

.PHONY: soak matrix

# Twenty minutes. SOAK takes flags, such as "-for 1h -rate 1000".
soak:
	go -C e2e run ./soak $(SOAK)

# PGBOUNCER, the path of a PgBouncer 1.21 or later, adds a run through that one.
matrix:
	PGBOUNCER="$(PGBOUNCER)" .ci/matrix

.PHONY: chaos citus

# CHAOS takes the flags in docs/reliability.md.
chaos:
	go -C e2e run ./chaos $(CHAOS)

# STINT_PG_BIN names the programs of a Postgres that has Citus, unless those on PATH do.
citus:
	go -C e2e run ./chaos -compare
	go -C e2e run ./chaos -citus -jobs 50000 -faults 100 -duration 3m $(CHAOS)

.PHONY: fuzz

fuzz:
	.ci/fuzz $(FUZZTIME)
