# What runs the release binary at scale, or for a long time. docs/performance.md has the method.

BENCHMARK ?= all
ROUNDS ?= 20000

.PHONY: bench bench-agent soak fuzz

bench: bench-agent

bench-agent: build guests ## Measure the agent on a real API server. BENCHMARK="controller --nodes 500" picks one
	$(CARGO) build $(PACKAGES) --release --bin agent-bench
	target/release/agent-bench $(BENCHMARK)

soak: build ## Churn real agents for 10 minutes, and check rules, reports and memory. SOAK_FLAGS="--seed 2" varies it
	$(CARGO) build $(PACKAGES) --release --bin soak
	target/release/soak $(SOAK_FLAGS)

fuzz: tools ## Run each fuzzer for longer than the tests do. ROUNDS=1000000 goes further
	LAZARET_FUZZ_ROUNDS=$(ROUNDS) $(CARGO) test $(PACKAGES) --lib -- ::fuzz_
