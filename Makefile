# The entry points. Each file in mk/ adds its own steps to them.

SHELL := bash
.SHELLFLAGS := -eu -o pipefail -c
.DEFAULT_GOAL := dist
.NOTPARALLEL:

# Servers, data sets and linters that the targets install.
export DOVETAIL_TOOLS ?= $(CURDIR)/.tools
TOOLS := $(DOVETAIL_TOOLS)
MVN := mvn -B -q -f java/pom.xml

# The library that the plugins, tests and dist/ use. PROFILE=dev shares the Rust tests' build.
PROFILE ?= release
CARGO_FLAGS := $(if $(filter dev,$(PROFILE)),--all-targets,--profile $(PROFILE))
CARGO_OUTPUT := target/$(patsubst dev,debug,$(PROFILE))
LIBRARY := target/native/libdovetail.so

.PHONY: dist demo test test-all bench lint native test-rust lint-rust clean

dist demo bench:
test: test-rust
test-all: test
lint: lint-rust

# The copy changes only with its contents, so its time says whether a jar is out of date.
native:
	cargo build --locked $(CARGO_FLAGS)
	@mkdir -p $(dir $(LIBRARY))
	@strip --strip-debug -o $(LIBRARY).new $(CARGO_OUTPUT)/libdovetail.so
	@if cmp -s $(LIBRARY).new $(LIBRARY); then rm $(LIBRARY).new; else mv $(LIBRARY).new $(LIBRARY); fi

$(LIBRARY): native ;

test-rust:
	cargo test --locked

lint-rust:
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings

clean:
	rm -rf target dist java/*/target java/target

include $(sort $(wildcard mk/*.mk))
