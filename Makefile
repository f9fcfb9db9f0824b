PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/has-test
	$(BIN)/fastbandit study --out demo

test: .venv/has-test
	$(BIN)/pytest -q -n 2

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/has-%: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e ".[$*]"
	touch $@
