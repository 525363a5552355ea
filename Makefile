# Run `make help` for the targets. More targets are in mk/, one file for each topic.

TOOLS := $(CURDIR)/.tools/bin

# The host crates build with the Rust on PATH if it is new enough, so that make and plain cargo reuse
# each other's debug builds. Plugins always use the pinned Rust in .tools, which has the Wasm target.
PINNED_CARGO := env PATH="$(TOOLS):$(PATH)" cargo
RUST_MINOR := $(shell rustc --version 2>/dev/null | cut -d. -f2)
CARGO ?= $(if $(shell [ "0$(RUST_MINOR)" -ge 95 ] && echo yes),cargo,$(PINNED_CARGO))

# Cargo picks the features of dependencies from the packages that a command selects. Every command
# selects the same ones, so that dependencies are built only once.
PACKAGES := --locked --workspace --exclude lazaret-sdk

# Builds programs with the same dependencies as `make test`. Plain `cargo build` would leave out the features
# of dev-dependencies, such as tokio/test-util, and so build many crates again. `--examples` turns them on.
DEV_BUILD := $(CARGO) build $(PACKAGES) --examples

# Most of a node agent's memory is the pages of its own binary, so a release is linked to need fewer of them.
# host/layout.ld groups the code by the names that v0 mangling gives it. Packed relocations need glibc 2.36.
RELEASE_RUSTFLAGS := CARGO_BUILD_RUSTFLAGS=-Csymbol-mangling-version=v0
PACKED_RELOCATIONS = $(shell echo __GLIBC_MINOR__ | $(CC) -E -P -include features.h - | \
	awk '/^[0-9]+$$/ && $$1 >= 36 { printf " -z,pack-relative-relocs" }')
RELEASE_CARGO = env $(RELEASE_RUSTFLAGS) LAZARET_LINK_ARGS="-T,host/layout.ld$(PACKED_RELOCATIONS)" $(CARGO)

# Selects one crate's unit tests. Naming the programs' package too keeps the dependencies' features the same.
ONE_CRATE = --locked -p lazaret-$(CRATE) -p lazaret-test-programs --features tokio/test-util --lib

# The Kubernetes that the cluster tests and `make conformance` use. conda-forge has none after 1.34, so later
# ones are built from source.
KUBERNETES ?= 1.34
SOURCE_RELEASES := 1.35.4 1.36.3 1.37.2
SOURCE_RELEASE := $(filter $(KUBERNETES).%,$(SOURCE_RELEASES))
ifeq ($(filter 1.34 $(basename $(SOURCE_RELEASES)),$(KUBERNETES)),)
$(error KUBERNETES must be one of 1.34 $(basename $(SOURCE_RELEASES)))
endif

.DEFAULT_GOAL := help
.PHONY: help tools kubernetes build test test-crate record-release lint lint-host lint-layers demo

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/\1|\2/p' $(MAKEFILE_LIST) | awk -F'|' '{ printf "  %-16s %s\n", $$1, $$2 }'

tools: ## Install the pinned programs into .tools
	@scripts/install-tools

kubernetes: tools ## Build the control plane of KUBERNETES=1.35, 1.36 or 1.37, once. Needs Go
ifneq ($(SOURCE_RELEASE),)
	@programs=$$(scripts/build-kubernetes $(SOURCE_RELEASE)) && ln -sfn "$${programs%/bin}" .tools/kubernetes-$(KUBERNETES)
endif

build: tools plugins ## Build dist/lazaret and dist/plugins
	$(RELEASE_CARGO) build $(PACKAGES) --release --bin lazaret
	install -D target/release/lazaret dist/lazaret

demo: tools plugins ## Take a GPU from an Xid to its repair on a real local control plane. KEEP=1 leaves it running
	$(DEV_BUILD) --bin lazaret --bin demo
	@exec target/debug/demo $(if $(filter-out 0,$(KEEP)),--keep)

test: kubernetes plugins test-guests ## Run every test. FILTER=name picks some, and KUBERNETES=1.37 the cluster's version
	LAZARET_KUBERNETES=$(KUBERNETES) $(CARGO) test $(PACKAGES) -- $(FILTER)

test-crate: ## Run one crate's unit tests, such as CRATE=policy, and build nothing that depends on it
	$(CARGO) test $(ONE_CRATE) -- $(FILTER)

record-release: tools plugins ## Record this version's fixtures in tests/data/compat. Needs root
	PACKAGES="$(PACKAGES)" scripts/record-release "$(VERSION)" $(CARGO)

lint: lint-layers lint-host lint-guests ## Check format and lints of the Rust, the scripts and the chart

lint-layers: tools
	scripts/check-layers $(CARGO)

lint-host: tools
	$(CARGO) fmt --all --check
	$(CARGO) clippy $(PACKAGES) --all-targets --features lazaret-fuzz/libfuzzer-sys -- -D warnings
	RUSTDOCFLAGS=-Dwarnings $(CARGO) doc $(PACKAGES) --lib --no-deps
	git grep -lI '^#!/usr/bin/env bash$$' | xargs $(TOOLS)/shellcheck

include $(wildcard mk/*.mk)
