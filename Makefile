PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

SERVICES := $(abspath .services)
WITH_SERVICES := PATH="$(SERVICES)/bin:$$PATH:/usr/sbin"
# In the folders' order the graph's long files come first, and the library's short ones even out the end.
ON_TWO_CORES := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

.PHONY: install run ui env cluster test test-system test-cluster test-release lint bench bench-cluster

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

$(VENV)/cluster-installed: $(VENV)/installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[cluster]'
	touch $@

# The programs in docker-compose.yml's images, to run it without a container engine.
.services/installed: tests/cluster/programs.txt
	micromamba create --yes --quiet --prefix "$(SERVICES)" --override-channels --channel conda-forge --file $<
	touch $@

# DATA reaches the shell as a variable, so that any folder name stays one argument.
export DATA

run: install
	$(BIN)/toolwear run $${DATA:+"$$DATA"}

ui: install
	$(BIN)/toolwear ui $${DATA:+"$$DATA"}

env:
	$(PYTHON) deploy/write_env.py "$$DATA"

cluster: env
	docker compose up --build --detach --wait

test: install
	$(ON_TWO_CORES) -m "not system"

test-system: install
	$(ON_TWO_CORES) -m system

# Pruning has a bucket of its own, and one process cannot talk to two.
test-cluster: $(VENV)/cluster-installed .services/installed
	$(WITH_SERVICES) OMP_NUM_THREADS=1 $(BIN)/pytest tests/cluster/test_prune.py tests/cluster/test_services.py
	$(WITH_SERVICES) OMP_NUM_THREADS=1 $(BIN)/pytest tests/cluster --ignore tests/cluster/test_prune.py --ignore tests/cluster/test_services.py

test-release: install
	$(ON_TWO_CORES) tests/release

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: install
	$(BIN)/python -m benchmarks.views
	$(BIN)/python -m benchmarks.training
	$(BIN)/python -m benchmarks.features
	$(BIN)/python -m benchmarks.many_cuts ingest
	$(BIN)/python -m benchmarks.many_cuts fleet
	$(BIN)/python -m benchmarks.champion $${DATA:+"$$DATA"}
	$(BIN)/python -m benchmarks.scaling
	$(BIN)/python -m benchmarks.arrival
	$(BIN)/python -m benchmarks.interfaces $${DATA:-10}

bench-cluster: $(VENV)/cluster-installed .services/installed
	$(WITH_SERVICES) $(BIN)/python -m benchmarks.cluster
	$(WITH_SERVICES) $(BIN)/python -m benchmarks.cluster 10
	$(WITH_SERVICES) $(BIN)/python -m benchmarks.cluster 50
