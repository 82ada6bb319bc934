PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
REPO ?= .
Q ?= How does a search know that the index is current?

# These reach the shell as variables, so a question may hold any character.
export QUESTION := $(value Q)
export REPOSITORY := $(patsubst ~/%,$(HOME)/%,$(value REPO))
unexport Q REPO

.PHONY: ask test lint test-slow test-optin vscode test-vscode

ask: .venv/mc.done
	@$(BIN)/mc index "$$REPOSITORY"
	@$(BIN)/mc -C "$$REPOSITORY" ask -- "$$QUESTION" </dev/null

test: .venv/dev.done
	$(BIN)/pytest -q -rfEs -n auto --maxprocesses 4 --dist worksteal

test-slow: .venv/dev.done
	$(BIN)/pytest -q -rfEs -n auto --maxprocesses 4 --dist worksteal -m slow

lint: .venv/dev.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs npm, llama-server and the language servers on the PATH. See docs/development.md.
test-optin: .venv/dev.done
	$(PIP) --editable '.[sentence-transformers]'
	$(BIN)/pytest -q -rfEs -m optin

vscode: editors/vscode/node_modules
	cd editors/vscode && npm run --silent package

# Needs code-server and chromium on the PATH.
test-vscode: vscode .venv/dev.done
	cd editors/vscode && npm run --silent lint
	$(PIP) playwright==1.66.1
	$(BIN)/pytest -q -rfEs tests/editors/vscode_e2e.py

editors/vscode/node_modules: editors/vscode/package.json
	cd editors/vscode && npm install --loglevel=error
	@touch $@

.venv/mc.done: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "mc needs Python 3.11 or later. Try PYTHON=python3.11")'
	@echo "Installing mc into .venv. This happens once."
	@$(PYTHON) -m venv .venv
	@$(PIP) --editable .
	@touch $@

.venv/dev.done: .venv/mc.done
	@$(PIP) --editable '.[dev]'
	@touch $@
