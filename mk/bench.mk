# The benchmarks, which measure release builds. docs/performance.md has the method.

BENCHMARK ?= all

.PHONY: bench bench-agent bench-program bench-tracker

bench: bench-agent bench-tracker ## Run every benchmark: bench-agent and bench-tracker

bench-agent: build guests bench-program ## Measure the agent on a real API server. BENCHMARK="controller --nodes 500" picks one
	target/release/bench $(BENCHMARK)

bench-tracker: bench-program ## Compare the tracker with Kubernetes' own. Needs Go. BENCH_FLAGS="--slices 500" is quicker
	go -C tests/peer build -o $(CURDIR)/target/peer/tracker ./tracker
	target/release/bench tracker --peer target/peer/tracker --chart target/performance.svg $(BENCH_FLAGS)

bench-program: tools
	$(RELEASE_CARGO) build $(PACKAGES) --release --bin bench
