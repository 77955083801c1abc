PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-cluster test-faults test-interop test-package lint bench-tools

demo: $(VENV)/has-kervox
	$(BIN)/kervox demo

test: $(VENV)/has-dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

test-cluster: $(VENV)/has-dev
	$(BIN)/pytest -m cluster tests/clusters

test-faults: $(VENV)/has-dev
	$(BIN)/pytest -m 'faults or not faults' tests/clusters/test_faults.py

test-interop: $(VENV)/has-interop
	$(BIN)/pytest -m interop tests/interop

test-package: $(VENV)/has-dev
	$(BIN)/pytest -m package tests/test_package.py

lint: $(VENV)/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench-tools: $(VENV)/has-bench

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-kervox: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
