# The entry points. Each file in mk/ adds its own steps to them.

SHELL := bash
.SHELLFLAGS := -eu -o pipefail -c
.DEFAULT_GOAL := dist
.NOTPARALLEL:

# Servers, data sets and linters that the targets install.
export DOVETAIL_TOOLS ?= $(CURDIR)/.tools
TOOLS := $(DOVETAIL_TOOLS)
MVN := mvn -B -q -f java/pom.xml

.PHONY: dist demo test test-all bench lint native test-rust lint-rust clean

dist demo bench:
test: test-rust
test-all: test
lint: lint-rust

native:
	cargo build --locked --release

test-rust:
	cargo test --locked

lint-rust:
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings

clean:
	rm -rf target dist java/*/target java/target

include $(sort $(wildcard mk/*.mk))
