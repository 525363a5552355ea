.PHONY: conformance lint-go

SEED ?= 1
COUNT ?= 10000

# `--examples` turns on the features that the tests have, so that both use the same build of the dependencies.
conformance: tools lint-go ## Compare our CEL with Kubernetes' own. Needs Go. SEED=2 COUNT=50000 tries other expressions
	go -C tests/peer build -o $(CURDIR)/target/peer/cel ./cel
	$(CARGO) build $(PACKAGES) --bin conformance --examples
	target/debug/conformance target/peer/cel $(SEED) $(COUNT)

lint-go: ## Check format and lints of the Go peer. Needs Go
	@unformatted=$$(gofmt -d tests/peer) && test -z "$$unformatted" || { echo "$$unformatted"; exit 1; }
	go -C tests/peer vet ./...
