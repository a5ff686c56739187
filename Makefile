PYTHON ?= python3
BIN := .venv/bin
COMPILE := $(BIN)/python -m compileall -q reducer strategies oracles
export ORT_DISABLE_TELEMETRY := 1
export RAY_USAGE_STATS_ENABLED := 0

ENV ?= .venv/core
CORE_TESTS := tests/search tests/signatures tests/commands/test_shrink.py tests/strategies/text \
	tests/strategies/mlir/test_properties.py tests/strategies/python/test_python_edits.py

QUICK_TESTS := tests/search tests/signatures tests/cli/test_shape.py tests/commands/test_shrink.py \
	tests/verdicts/test_controls.py tests/strategies/text

.PHONY: demo quick test test-core lint bench

demo: .venv/installed
	xz -dc samples/mlir/gpt2-train-step.mlir.xz > step.mlir
	$(BIN)/reducer shrink step.mlir --with iree-base-compiler==3.1.0 -- iree-compile {} --iree-hal-target-backends=llvm-cpu

quick: lint
	$(COMPILE)
	$(BIN)/pytest -q -n auto --maxprocesses 8 $(QUICK_TESTS)

# Many tests start the command anew, which is slow where PYTHONDONTWRITEBYTECODE keeps Python from caching its bytecode.
test: lint
	$(COMPILE)
	$(BIN)/pytest -n auto --maxprocesses 8 --dist loadfile

# This runs the core's quick tests under another Python, in an environment of their own.
test-core:
	test -x $(ENV)/bin/python || $(PYTHON) -m venv $(ENV)
	$(ENV)/bin/python -m pip install --quiet --editable . hypothesis pytest
	$(ENV)/bin/python -m pytest -q -p no:cacheprovider --basetemp $(ENV)/tmp $(CORE_TESTS)

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev
	$(BIN)/python -m pip install --quiet --editable '.[bench]'
	$(BIN)/python -m benchmarks.peers

.venv/installed: setup.cfg pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	$(COMPILE)
	touch $@

.venv/installed-dev: setup.cfg pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev,ray]'
	$(COMPILE)
	touch .venv/installed $@
