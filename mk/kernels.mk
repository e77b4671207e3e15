# The benchmarks of the kernels: their times, and their instructions against a baseline.

.PHONY: bench-kernels bench-instructions bench-instructions-baseline kernel-instructions lint-kernels

bench: bench-kernels bench-instructions
lint: lint-kernels

# Naming the library too gives the dependencies its features, so that they are not built again.
KERNEL_BENCH = --locked --package kernel-bench --package dovetail --profile $(PROFILE)
COUNT_INSTRUCTIONS = PATH=$(dir $(VALGRIND)):"$$PATH" python3 benches/kernels/instructions.py \
	$(CARGO_OUTPUT)/kernel-instructions $(INSTRUCTIONS_BASELINE)
INSTRUCTIONS_BASELINE ?= benches/kernels/instructions-$(PROFILE)-$(shell uname -m).json

# KERNELS is a regular expression that selects cases, such as 'block-wide|tile'.
bench-kernels:
	cargo build $(KERNEL_BENCH) --features kernel-bench/criterion --bin kernel-times
	$(CARGO_OUTPUT)/kernel-times --bench --noplot $(if $(KERNELS),'$(value KERNELS)')

bench-instructions: kernel-instructions
	$(COUNT_INSTRUCTIONS)

bench-instructions-baseline: kernel-instructions
	$(COUNT_INSTRUCTIONS) --renew

kernel-instructions: $(VALGRIND)
	cargo build $(KERNEL_BENCH) --bin kernel-instructions

lint-kernels:
	cargo clippy --locked --package kernel-bench --package dovetail \
		--features kernel-bench/criterion --bin kernel-times -- -D warnings
