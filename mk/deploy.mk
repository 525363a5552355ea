# The image, the manifests, and the checks that Lazaret works without a checkout.

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)

# The binary that goes into the image. Naming another skips the release build.
BINARY ?= dist/lazaret
IMAGE ?= localhost/lazaret:$(VERSION)
# The cargo profile that test-install builds.
PROFILE ?= release

PREPARE_STATE := target/image/prepare-state

# CROSS=arm64, or CROSS=amd64 on an Arm machine, adds that architecture to the image.
CROSS_CPU := $(patsubst arm64,aarch64,$(patsubst amd64,x86_64,$(CROSS)))
ifneq ($(filter-out amd64 arm64,$(CROSS))$(word 2,$(CROSS)),)
$(error CROSS must be arm64 or amd64)
endif
CROSS_TARGET := $(CROSS_CPU)-unknown-linux-gnu
CROSS_CC ?= $(CROSS_CPU)-linux-gnu-gcc
CROSS_BUILD := target/$(CROSS_TARGET)/release/lazaret
# As BINARY, for that architecture.
CROSS_BINARY ?= $(CROSS_BUILD)
CROSS_PREPARE_STATE := target/image/$(CROSS_TARGET)/prepare-state

.PHONY: $(CROSS_BUILD) image manifests test-daemonset test-install lint-deploy

# The small cross build comes first, so that a missing toolchain shows at once.
image: $(if $(CROSS),$(CROSS_PREPARE_STATE) $(CROSS_BINARY)) $(if $(filter dist/lazaret,$(BINARY)),build,plugins) $(PREPARE_STATE) ## Build dist/lazaret-image.tar, with no container engine. CROSS=arm64 adds Arm64, and EXTRA_PLUGINS=dir your plugins
	@scripts/build-image dist/lazaret-image.tar "$(IMAGE)" "$(BINARY)" $(PREPARE_STATE) dist/plugins "$(EXTRA_PLUGINS)" \
		$(if $(CROSS),$(CROSS) "$(CROSS_CC)" "$(CROSS_BINARY)" $(CROSS_PREPARE_STATE))

$(CROSS_BUILD): override CC := $(CROSS_CC)
$(CROSS_BUILD):
	env CC_$(subst -,_,$(CROSS_TARGET))="$(CROSS_CC)" $(RELEASE_CARGO) build $(PACKAGES) --release --bin lazaret \
		--target $(CROSS_TARGET) --config 'target.$(CROSS_TARGET).linker="$(CROSS_CC)"'

# The same Rust builds this and the lazaret binary, so that both need the same system libraries.
$(CROSS_PREPARE_STATE): TARGET_FLAGS := --target $(CROSS_TARGET) -C linker="$(CROSS_CC)"
$(PREPARE_STATE) $(CROSS_PREPARE_STATE): deploy/image/prepare-state.rs
	@mkdir -p $(@D)
	$(patsubst cargo,rustc,$(CARGO)) --edition 2024 -C opt-level=s -C panic=abort -C strip=symbols $(TARGET_FLAGS) -o $@ $<

manifests: tools ## Generate the files in deploy/ from the code, the plugins and the chart
	$(DEV_BUILD) --bin lazaret
	scripts/render-manifests target/debug/lazaret deploy

test-daemonset: tools image ## Run the image under a real kubelet and containerd. Needs root
	tests/daemonset/run dist/lazaret-image.tar "$(IMAGE)"

test-install: tools plugins ## Install the last commit from git and from its packages, and use each. PROFILE=dev is quicker
	$(if $(filter release,$(PROFILE)),$(RELEASE_RUSTFLAGS) )scripts/test-install $(PROFILE) $(CARGO)

lint: lint-deploy

lint-deploy: tools
	$(TOOLS)/helm lint --strict --quiet deploy/chart
	.tools/lua/bin/selene --quiet deploy/argocd
	$(TOOLS)/rustfmt --check --edition 2024 deploy/image/prepare-state.rs
	$(TOOLS)/clippy-driver --edition 2024 --emit metadata --out-dir target/image -D warnings deploy/image/prepare-state.rs
