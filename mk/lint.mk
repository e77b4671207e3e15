# Linters for the Python and shell files. Rust's are in the Makefile, and Java's in java.mk.

PYTHON_LINTERS := $(TOOLS)/python-linters/bin
SHELLCHECK := $(TOOLS)/shellcheck/bin/shellcheck
PYTHON_FILES = $(shell git ls-files '*.py')
PYTHON_SOURCES = $(shell git ls-files 'benches/*.py' 'examples/*.py' 'scripts/*.py' ':!:*/test_*.py')
SHELL_SCRIPTS = $(shell git grep -Il '^\#!/usr/bin/env bash' -- ':!:*.md' ':!:*.mk')

.PHONY: lint-python lint-shell

lint: lint-python lint-shell

lint-python: $(PYTHON_LINTERS)/mypy
	$(PYTHON_LINTERS)/ruff check --no-cache $(PYTHON_FILES)
	$(PYTHON_LINTERS)/ruff format --no-cache --check $(PYTHON_FILES)
	$(PYTHON_LINTERS)/mypy --cache-dir target/mypy --strict --ignore-missing-imports $(PYTHON_SOURCES)

lint-shell: $(SHELLCHECK)
	$(SHELLCHECK) $(SHELL_SCRIPTS)

$(PYTHON_LINTERS)/mypy:
	python3 -m venv $(TOOLS)/python-linters
	$(PYTHON_LINTERS)/pip install --quiet --disable-pip-version-check \
		ruff==0.17.8 mypy==2.5.0 types-cffi==2.1.0.20261217

$(SHELLCHECK):
	micromamba create --yes --quiet --root-prefix $(TOOLS)/mamba --prefix $(TOOLS)/shellcheck \
		--override-channels --channel conda-forge shellcheck=0.11.0
