PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test lint bench results strain pictures up down lock

demo: $(INSTALLED)
	$(BIN)/redline run examples/quickstart.yaml

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses 3 --dist loadgroup $(TESTS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks.speed $(BENCH)

results: $(INSTALLED)
	$(BIN)/python -m benchmarks.quality $(BENCH)

strain: $(INSTALLED)
	$(BIN)/python -m benchmarks.strain $(BENCH)

pictures: $(INSTALLED)
	$(BIN)/python -m docs.pictures

up:
	deploy/up

down:
	deploy/compose down

LOCK := uv pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header --no-annotate
# `make demo` must need no compiler on any of these.
PLATFORMS := x86_64-manylinux_2_28 aarch64-manylinux_2_28 x86_64-apple-darwin aarch64-apple-darwin
lock:
	$(LOCK) pyproject.toml --all-extras --group dev -o locks/dev.txt
	$(LOCK) pyproject.toml --all-extras --group build -c locks/dev.txt -o locks/server.txt
	for platform in $(PLATFORMS); do \
	    MACOSX_DEPLOYMENT_TARGET=14.0 uv pip compile --quiet --python-version 3.11 --python-platform $$platform \
	        --only-binary :all: locks/dev.txt >/dev/null || exit; \
	done
	gazebo/lock

$(INSTALLED): pyproject.toml locks/dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --require-hashes -r locks/dev.txt
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --no-build-isolation -e .
	touch $@
