# Fuzzes the parsers: see docs/testing.md. `make lint` and `make test` cover the targets' checks.

FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= $(basename $(notdir $(wildcard fuzz/targets/*.rs)))
CARGO_FUZZ := $(TOOLS)/cargo-fuzz/bin/cargo-fuzz
RUST_HOST = $(shell rustc --print host-tuple)

.PHONY: fuzz fuzz-seeds fuzz-build

fuzz: fuzz-seeds fuzz-build
	fuzz/run target/fuzz/build/$(RUST_HOST)/debug $(FUZZ_SECONDS) $(FUZZ_TARGETS)

fuzz-seeds:
	cargo test --locked --lib fuzzing::tests::write_seeds -- --ignored

# RUSTC_BOOTSTRAP lets the stable compiler use AddressSanitizer.
fuzz-build: $(CARGO_FUZZ)
	RUSTC_BOOTSTRAP=1 RUSTC_WRAPPER=$(CURDIR)/fuzz/rustc \
		$(CARGO_FUZZ) build --dev --target $(RUST_HOST) --target-dir target/fuzz/build

$(CARGO_FUZZ):
	cargo install --locked --debug --root $(TOOLS)/cargo-fuzz cargo-fuzz@0.13.2
