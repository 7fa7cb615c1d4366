PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PARALLEL := -n auto --dist worksteal

# Installs skip compiling, and tests start many processes, which then share the bytecode of what they import.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-full lint test-oldest test-install test-models bench

demo: $(VENV)/.demo
	@$(BIN)/python -m examples.demo $(ARGS)

# Every test but the heavy ones. Those that run an agent take a sample of their cases: see tests/sampling.py.
test: $(VENV)/.test
	$(BIN)/pytest $(PARALLEL) --sample -m 'not (heavy or installs or downloads)' $(ARGS)

# The heavy tests too, and every case of the conformance suite on every API.
test-full: $(VENV)/.test
	CONFORMANCE=full $(BIN)/pytest $(PARALLEL) $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Every direct dependency at the lowest version that pyproject.toml admits. Run it on the oldest Python.
test-oldest: .venv-oldest/.ready .venv-oldest-mcp/.ready
	.venv-oldest/bin/pytest $(PARALLEL) --sample --ignore tests/mcp_adapter --ignore tests/test_docs.py \
		--ignore-glob '*/test_load.py' $(ARGS)
	.venv-oldest-mcp/bin/pytest $(PARALLEL) tests/mcp_adapter $(ARGS)

# Installs the wheel and the last commit outside the checkout, with no extra, each one and all.
test-install: $(VENV)/.dev
	$(BIN)/pytest $(PARALLEL) -m installs tests/installation $(ARGS)

# Runs a real model, which it downloads from the Hugging Face hub.
test-models: $(VENV)/.test
	$(BIN)/pytest -m downloads tests/detectors/content tests/examples $(ARGS)

bench: .venv-bench/.ready
	@.venv-bench/bin/python -m benchmarks $(ARGS)

$(VENV)/.demo $(VENV)/.test $(VENV)/.dev: $(VENV)/.%: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --no-compile --editable '.[$*]'
	@touch $@

$(VENV)/lowest.txt: $(VENV)/.dev
	$(BIN)/uv pip compile pyproject.toml --quiet --python $(VENV) --extra all --resolution lowest-direct --no-deps \
		--upgrade --no-annotate --no-header --output-file $@

# The lowest versions do not all fit together. Each environment frees some, and the other one holds those.
.venv-oldest/.ready: EXTRA := test-without-mcp
.venv-oldest/.ready: FREED := fastmcp-slim|mcp
.venv-oldest-mcp/.ready: EXTRA := test-mcp
.venv-oldest-mcp/.ready: FREED := cryptography|opentelemetry-api|opentelemetry-sdk
.venv-oldest/.ready .venv-oldest-mcp/.ready: $(VENV)/lowest.txt
	$(BIN)/uv venv --quiet --clear --python $(VENV) $(@D)
	grep -Ev '^($(FREED))==' $< > $(@D)/constraints.txt
	$(BIN)/uv pip install --quiet --python $(@D) --constraints $(@D)/constraints.txt --editable '.[$(EXTRA)]'
	@touch $@

# The harness pins its own Pydantic AI, so the peers get an environment of their own.
.venv-bench/.ready: pyproject.toml benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install --quiet --editable '.[all]' \
		--requirement benchmarks/requirements.txt
	@touch $@
