# The checks that run no test. `make lint` runs all but compile-java.

.PHONY: lint-make lint-shell lint-python lint-java lint-licenses lint-rust lint-kernels \
	lint-features compile-java

PYTHON_FILES = $(shell git ls-files '*.py' '*.pyi')
PYTHON_SOURCES = $(shell git ls-files 'benches/*.py' 'examples/*.py' 'scripts/*.py' \
	'integrations/*.py' 'integrations/*.pyi' ':!:*/test_*.py' ':!:*/tests/*')
SHELL_SCRIPTS = $(shell git grep -Il '^\#!/usr/bin/env bash' -- ':!:*.md' ':!:*.mk')

lint-rust:
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings

lint-kernels:
	cargo clippy --locked --package kernel-bench --package dovetail \
		--features kernel-bench/criterion --bin kernel-times -- -D warnings

# An engine that embeds the crate with no features builds none of these.
OPTIONAL_CRATES := jni|clap|hdfs-native|arrow(-[a-z]+)?|cbindgen

lint-features:
	cargo clippy --locked --no-default-features --lib -- -D warnings
	crates=$$(cargo tree --locked --no-default-features -e normal,build --prefix none); \
	if grep -E '^($(OPTIONAL_CRATES)) ' <<< "$$crates"; then \
		echo "These crates are built even with no features"; exit 1; \
	fi

lint-licenses:
	python3 scripts/third_party.py | diff THIRD-PARTY.txt - \
		|| { echo "THIRD-PARTY.txt is out of date: run 'make licenses'"; exit 1; }

# This covers java/testing too.
lint-java:
	$(MVN) spotless:check

# Every module of java/testing, with warnings as errors. `make test` compiles the product's.
compile-java: | $(JAVA25_HOME)
	$(TESTING_MVN) -q -pl '!trino-suites' test-compile
	JAVA_HOME=$(JAVA25_HOME) $(TESTING_MVN) -q -pl trino-suites test-compile
	scripts/install-java-server hdfs
	scripts/install-java-server alluxio

lint-make:
	scripts/check-make-order $(MAKE_PARTS)

lint-python: $(PYTHON_LINTERS)/mypy
	$(PYTHON_LINTERS)/ruff check --no-cache $(PYTHON_FILES)
	$(PYTHON_LINTERS)/ruff format --no-cache --check $(PYTHON_FILES)
	$(PYTHON_LINTERS)/mypy --cache-dir target/mypy --strict --ignore-missing-imports $(PYTHON_SOURCES)

lint-shell: $(SHELLCHECK)
	$(SHELLCHECK) $(SHELL_SCRIPTS)

$(PYTHON_LINTERS)/mypy:
	python3 -m venv $(TOOLS)/python-linters
	$(PYTHON_LINTERS)/pip install --quiet --disable-pip-version-check \
		ruff==0.17.8 mypy==2.5.0

$(SHELLCHECK):
	$(CONDA_CREATE) $(TOOLS)/shellcheck shellcheck=0.11.0
