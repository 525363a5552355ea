# Tests that run for a long time. docs/performance.md describes them.

ROUNDS ?= 20000
HISTORIES ?= 1000000
FUZZ_SECONDS ?= 60

.PHONY: soak simulate fuzz fuzz-seeded

soak: build ## Keep changing a fleet for 10 minutes, and check rules, reports and memory. SOAK_FLAGS="--seed 2" varies it
	$(RELEASE_CARGO) build $(PACKAGES) --release --bin soak
	target/release/soak $(SOAK_FLAGS)

simulate: ## Play a million random histories of the leader, half in each simulation. HISTORIES=10000 is quicker
	LAZARET_HISTORIES=$$(($(HISTORIES) / 2)) $(RELEASE_CARGO) test --locked -p lazaret-policy -p lazaret-test-programs --lib --release -- _histories_

fuzz: fuzz-seeded ## Run fuzz-seeded, and then libFuzzer on each parser. FUZZ_SECONDS=600 TARGETS="xid syslog" vary it. Needs C++
	scripts/fuzz $(FUZZ_SECONDS) '$(TARGETS)' $(CARGO)

fuzz-seeded: tools ## Run the tests' seeded fuzzers for longer. ROUNDS=1000000 goes further
	LAZARET_FUZZ_ROUNDS=$(ROUNDS) $(CARGO) test $(PACKAGES) --lib -- fuzz_
