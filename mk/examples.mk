# The plugins in other languages. They need Python 3.11 and Node 20, and each installs its pinned tools in its folder.

PYTHON_EXAMPLE := examples/python
JS_EXAMPLE := examples/javascript

# The example's linters also check the scripts that record a release.
PYTHON_FILES := $(abspath $(wildcard $(PYTHON_EXAMPLE)/*.py tests/data/compat/*.py))

.PHONY: lint-examples test-examples test-scaffolds

# Cargo builds the lazaret binary only for that package's own tests, so `--test cli` is selected too.
TEST_EXAMPLES = $(CARGO) test $(PACKAGES) --test cli --test cluster -- --ignored

test-examples: tools lint-examples ## Lint, build and run the Python and JavaScript examples, and lint those scaffolds
	$(TEST_EXAMPLES) sdk::examples --skip slowly

test-scaffolds: tools lint-examples ## Build and run the Python and JavaScript scaffold of every hook
	$(TEST_EXAMPLES) sdk::examples::slowly

lint-examples: $(PYTHON_EXAMPLE)/.venv/installed $(JS_EXAMPLE)/node_modules/.package-lock.json
	cd $(PYTHON_EXAMPLE) && rm -rf generated && .venv/bin/componentize-py --wit-path wit bindings generated
	cd $(PYTHON_EXAMPLE) && .venv/bin/ruff format --config pyproject.toml --check $(PYTHON_FILES)
	cd $(PYTHON_EXAMPLE) && .venv/bin/ruff check --config pyproject.toml $(PYTHON_FILES) && .venv/bin/mypy $(PYTHON_FILES)
	cd $(JS_EXAMPLE) && npm run --silent lint

$(PYTHON_EXAMPLE)/.venv/installed: $(PYTHON_EXAMPLE)/requirements.txt
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@

$(JS_EXAMPLE)/node_modules/.package-lock.json: $(JS_EXAMPLE)/package-lock.json
	cd $(JS_EXAMPLE) && npm ci --no-audit --no-fund
