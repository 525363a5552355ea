.PHONY: bench

bench: tools ## Time the tracker beside Kubernetes' own. Needs Go. BENCH_FLAGS="--slices 500" is quicker
	$(CARGO) build $(PACKAGES) --release --bin bench
	go -C tests/peer build -o $(CURDIR)/target/peer/tracker ./tracker
	target/release/bench tracker --peer target/peer/tracker --chart target/performance.svg $(BENCH_FLAGS)
