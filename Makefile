PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: install run ui test lint bench

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# DATA reaches the shell as a variable, so that any folder name stays one argument.
export DATA

run: install
	$(BIN)/toolwear run $${DATA:+"$$DATA"}

ui: install
	$(BIN)/toolwear ui $${DATA:+"$$DATA"}

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: install
	$(BIN)/python -m benchmarks.views
	$(BIN)/python -m benchmarks.training
	$(BIN)/python -m benchmarks.features
	$(BIN)/python -m benchmarks.arrival
	$(BIN)/python -m benchmarks.interfaces $${DATA:-10}
