PYTHON ?= python3
BIN := .venv/bin
DATA_OPTION := $(if $(DATA),--data="$(DATA)")
QUALITY_SCRIPTS := $(subst /,.,$(basename $(wildcard bench/*/quality_*.py)))

.PHONY: demo test lint bench bench-speed gpu

demo: .venv/has-test
	$(BIN)/fastbandit study --out demo

test: .venv/has-test
	$(BIN)/pytest -q -n 2

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: bench-speed
	for script in $(QUALITY_SCRIPTS); do $(BIN)/python -m $$script $(DATA_OPTION) || exit; done

bench-speed: .venv/has-bench
	$(BIN)/pytest bench -q -rs --benchmark-quiet --publish $(DATA_OPTION)

gpu: .venv/has-gpu-bench
	$(BIN)/python -m bench.gpu

.venv/has-%: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e ".[$*]"
	touch $@
