PYTHON ?= python3
SIZE ?= full
MARKS ?= full or not full
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test test-all programs lint format bench bench-papers

demo: .venv/core
	$(BIN)/evenhand demo

test: .venv/dev
	$(BIN)/pytest -q -n 2

test-all: .venv/full programs
	PYTHON=$(PYTHON) sh tests/servers/install.sh
	$(BIN)/pytest -q -n 2 -m "$(MARKS)"

programs:
	@command -v chromium >/dev/null && ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 && test -x /usr/sbin/pgbouncer || \
		{ $(SUDO) apt-get update -qq && $(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -qq chromium postgresql pgbouncer; }

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/dev
	$(BIN)/ruff check --fix --quiet . ; $(BIN)/ruff format .

bench: .venv/bench
	$(BIN)/python -m benchmarks speed $(ONLY) --size $(SIZE)

bench-papers: .venv/bench
	$(BIN)/python -m benchmarks papers $(ONLY) --size $(SIZE) $(if $(REPEATS),--repeats $(REPEATS))

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[dev]"
	touch $@ .venv/core

.venv/bench: .venv/dev
	$(INSTALL) coverwise
	touch $@

.venv/full: .venv/dev
	$(INSTALL) --editable ".[torch]" keras optbinning playwright
	touch $@
