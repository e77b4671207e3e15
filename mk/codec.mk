# Tests the NEON kernels on an x86-64 machine: builds their tests alone for Arm, and emulates it.

ARM_TARGET := aarch64-unknown-linux-gnu
ARM_RUST := $(TOOLS)/rust-aarch64

.PHONY: test-neon arm-packages

# On Arm, `cargo test` runs the same tests.
ifeq ($(shell uname -m),x86_64)
test-all: test-neon
endif

test-neon: $(ARM_RUST)/bin/rustc arm-packages
	mkdir -p target
	$(ARM_RUST)/bin/rustc --edition 2024 --test -O -D warnings --target $(ARM_TARGET) \
		-C linker=aarch64-linux-gnu-gcc -o target/neon-tests src/codec/kernels/mod.rs
	qemu-aarch64 -L /usr/aarch64-linux-gnu target/neon-tests

$(ARM_RUST)/bin/rustc:
	micromamba create -q -y -p $(ARM_RUST) -c conda-forge rust=1.94.0 rust-std-$(ARM_TARGET)=1.94.0

arm-packages:
	if ! hash qemu-aarch64 aarch64-linux-gnu-gcc; then \
		apt-get update -qq; \
		apt-get install -qq -y --no-install-recommends \
			qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross; \
	fi
