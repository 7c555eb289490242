PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
DEV_INSTALLED := .venv/.dev-installed

.PHONY: run test lint test-models test-e2e chaos bench redis

# With no token yet, this opens the playground.
run: $(INSTALLED)
	@$(BIN)/proteus-bot run --or-dev $(APP)

test: $(DEV_INSTALLED) redis
	$(BIN)/pytest -q -n 2

lint: $(DEV_INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-models: $(DEV_INSTALLED)
	$(BIN)/pytest -q -m models tests/models

test-e2e: $(DEV_INSTALLED) redis
	@sh tests/install.sh nginx caddy chromium chromedriver openssl docker-compose systemd-analyze
	$(BIN)/pytest -q -m e2e

chaos: $(DEV_INSTALLED) redis
	$(BIN)/python -m tests.chaos

bench: $(DEV_INSTALLED)
	@sh tests/install.sh redis-server initdb
	$(BIN)/python -m benchmarks $(ARGS)

redis:
	@sh tests/install.sh redis-server

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed. Name one: make PYTHON=python3.13")'
	$(PYTHON) -m venv .venv

$(INSTALLED): pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	@touch $@

$(DEV_INSTALLED): pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e '.[dev]'
	@touch $@ $(INSTALLED)
