PYTHON ?= python3
BIN := .venv/bin

.PHONY: view demo test test-install test-clients test-compose lint lint-pages docs pictures format proto bench constraints

view: .venv/runtime
	$(BIN)/asz view

demo: .venv/runtime
	$(BIN)/python -m samples.demo

test: .venv/development
	$(BIN)/python -m compileall -q proto agents assembler collector
	$(BIN)/pytest --numprocesses auto --dist worksteal

test-install: .venv/development
	$(BIN)/pytest -m install

test-clients: .venv/development
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[clients]'
	$(BIN)/pytest -m clients tests/clients

test-compose: .venv/development
	@$(BIN)/pytest -m compose tests/compose

lint: .venv/development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32
	$(BIN)/mypy --platform darwin --cache-dir .mypy_cache/darwin

lint-pages:
	biome ci --error-on-warnings

docs: .venv/development
	$(BIN)/python docs/generate.py

pictures: .venv/development
	$(BIN)/python -m docs.take_pictures

format: .venv/development
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

proto: .venv/development
	$(BIN)/python proto/generate.py

bench: .venv/development .venv/peer/bin/agentsview
	$(BIN)/python -m benchmarks --peer .venv/peer/bin/agentsview $(ARGS)

constraints: .venv/development
	$(BIN)/pip install --quiet --upgrade --upgrade-strategy eager --editable '.[dev,clients]'
	$(BIN)/pip freeze --exclude-editable > constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/peer/bin/agentsview: | $(BIN)/python
	$(PYTHON) -m venv .venv/peer
	.venv/peer/bin/pip install --quiet agentsview==0.46.1

.venv/runtime: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/development: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@ .venv/runtime
