# The library and the command, with their tests and benchmarks in Rust, C, Java and Python.

.PHONY: native s3-test-server cloud-store trace-command dist-cli test-rust

# The copy changes only with its contents, so its time says whether a jar is out of date.
native:
	cargo build --locked $(CARGO_FLAGS)
	@mkdir -p $(dir $(LIBRARY))
	@strip --strip-debug -o $(LIBRARY).new $(CARGO_OUTPUT)/libdovetail.so
	@if cmp -s $(LIBRARY).new $(LIBRARY); then rm $(LIBRARY).new; else mv $(LIBRARY).new $(LIBRARY); fi

$(LIBRARY): native ;

# Builds target/debug/examples/s3-test-server.
s3-test-server:
	cargo build --locked --example s3-test-server

# Builds target/release/cloud-store.
cloud-store:
	cargo build --locked --release --package dovetail-s3-server

# Builds target/debug/dovetail. With an example beside it, it shares the dependencies that tests built.
trace-command:
	cargo build --locked --bin dovetail --example s3-test-server

dist-cli: native
	mkdir -p dist/bin
	strip --strip-debug -o dist/bin/dovetail $(CARGO_OUTPUT)/dovetail

# Many tests only wait, such as for a sweep, so more of them run at once than there are cores.
export RUST_TEST_THREADS ?= 8

test-rust:
	cargo test --locked

# Real stores.

.PHONY: test-minio test-minio-conformance test-azure test-hdfs test-alluxio test-fuse test-users \
	test-checksums test-patience

# Runs the ignored tests that have what follows in their names.
STORE_TESTS := cargo test --locked --test suite -- --ignored

test-minio:
	scripts/with-minio $(STORE_TESTS) ::minio --skip over_https
	scripts/with-minio --https $(STORE_TESTS) ::minio

test-minio-conformance:
	scripts/with-minio $(STORE_TESTS) conformance::minio conformance::command::minio

test-azure:
	scripts/with-azurite $(STORE_TESTS) ::azurite --skip over_https
	scripts/with-azurite --https $(STORE_TESTS) ::azurite

# The tests of faults stop parts of the one cluster, so they take turns.
test-hdfs:
	scripts/with-hdfs $(STORE_TESTS) ::hdfs:: --test-threads=1

test-alluxio:
	scripts/with-alluxio $(STORE_TESTS) ::alluxio:: --test-threads=1

test-fuse:
	scripts/with-fuse cargo test --locked --test suite stores::conformance::folder
	scripts/with-fuse $(STORE_TESTS) ::rclone_ --test-threads=1

# These act as other users, which only the superuser can.
test-users:
	$(STORE_TESTS) ::as_root_

# Over plain HTTP, where a relay can flip a bit.
test-checksums:
	scripts/with-minio $(STORE_TESTS) stores::uploads

# The long versions of tests that mostly wait.
test-patience:
	$(STORE_TESTS) ::at_length_

# The C API.

.PHONY: header dist-c test-c test-trace-c test-c-dist test-c-valgrind

CFLAGS ?= -O2 -g
C_WARNINGS := -Wall -Wextra -Wpedantic -Werror
C_COMPILE := $(CC) -std=c99 $(C_WARNINGS) $(CFLAGS) -Iinclude -pthread
C_LINK := -L$(dir $(LIBRARY)) -ldovetail '-Wl,-rpath,$$ORIGIN/../native'
C_SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all
C_HEADERS := include/dovetail.h tests/c/check.h
C_TESTS := misuse records tracker merge cancel monitoring abandoned fork
# From the PATH, or else installed here.
VALGRIND := $(or $(shell command -v valgrind),$(TOOLS)/valgrind/bin/valgrind)

# Run it after changing src/ffi/c. A test fails if the header has drifted.
header:
	built=$$(cargo check --locked --message-format=json-render-diagnostics \
		| sed -n '/"package_id":"path+/s/.*"out_dir":"\([^"]*\)".*/\1/p'); \
	cp "$$built/dovetail.h" include/dovetail.h

dist-c: native
	$(call install_c,dist,$(LIBRARY),$(CARGO_OUTPUT)/libdovetail.a)

target/c:
	mkdir -p $@

target/c/test-%: tests/c/%.c $(C_HEADERS) | native target/c
	$(C_COMPILE) $(C_SANITIZE) $< -o $@ $(C_LINK)

target/c/example-sanitized: examples/c/shuffle.c $(C_HEADERS) | native target/c
	$(C_COMPILE) $(C_SANITIZE) $< -o $@ $(C_LINK)

target/c/example: examples/c/shuffle.c $(C_HEADERS) | native target/c
	$(C_COMPILE) $< -o $@ $(C_LINK)

target/c/interop-peer: tests/interop/peer.c tests/interop/arrow.h $(C_HEADERS) | native target/c
	$(C_COMPILE) $< -o $@ $(C_LINK)

target/c/bench: benches/boundary/bench.c $(C_HEADERS) | native target/c
	$(C_COMPILE) $< -o $@ $(C_LINK) -l:liblz4.so.1

test-c: $(C_TESTS:%=target/c/test-%) target/c/example-sanitized s3-test-server
	tests/c/exports $(LIBRARY)
	for name in $(C_TESTS); do tests/c/on-folder target/c/test-$$name; done
	tests/c/example target/c/example-sanitized

test-trace-c: target/c/test-trace trace-command s3-test-server
	tests/c/replay target/c/test-trace

# Builds against dist/ as a user would: C++ with the shared library, and C with the static one.
test-c-dist: export PKG_CONFIG_PATH := dist/lib/pkgconfig
test-c-dist: dist-c s3-test-server | target/c
	$(CXX) -std=c++17 $(C_WARNINGS) tests/c/header.cpp -o target/c/header-cpp \
		$$(pkg-config --cflags --libs dovetail)
	LD_LIBRARY_PATH=dist/lib target/c/header-cpp
	$(CC) -std=c99 examples/c/shuffle.c -o target/c/example-static \
		$$(pkg-config --static --cflags --libs dovetail | sed 's/-ldovetail/-l:libdovetail.a/')
	tests/c/example target/c/example-static

$(TOOLS)/valgrind/bin/valgrind:
	$(CONDA_CREATE) $(TOOLS)/valgrind valgrind

test-c-valgrind: target/c/example s3-test-server $(VALGRIND)
	tests/c/example $(VALGRIND) --quiet --error-exitcode=1 --leak-check=full \
		--show-leak-kinds=definite,indirect --errors-for-leak-kinds=definite,indirect target/c/example

# The Java API.

.PHONY: dist-java java-core test-java

dist-java: native
	$(MVN) -pl core package -Dmaven.test.skip
	install -D -m 644 java/core/target/dovetail-core-$(CRATE_VERSION).jar dist/lib/dovetail-core.jar

java-core: native
	$(MVN) -pl core test-compile dependency:build-classpath -Dmdep.outputFile=target/class-path

# -Xcheck:jni only prints its warnings, straight to the process's output.
test-java: native s3-test-server
	rm -rf java/core/target/surefire-reports
	$(MVN) -pl core test
	! grep -rE 'WARNING( in native method|: JNI)' java/core/target/surefire-reports

# The C API's Arrow calls, from PyArrow.

.PHONY: test-pyarrow

PYARROW := $(TOOLS)/pyarrow
LINEITEM := $(TOOLS)/data/lineitem-0.1

$(PYARROW)/installed: tests/pyarrow/requirements.txt
	python3 -m venv $(PYARROW)
	$(PYARROW)/bin/pip install --quiet --requirement $<
	touch $@

$(LINEITEM)/lineitem.%: | $(PYARROW)/installed
	rm -rf $@.part
	$(PYARROW)/bin/tpchgen-cli $* --quiet --scale-factor 0.1 --tables lineitem --output-dir $@.part
	mv $@.part/$(@F) $@
	rmdir $@.part

test-pyarrow: native s3-test-server $(PYARROW)/installed
	$(PYARROW)/bin/python -B tests/pyarrow/test_boundary.py

# Fuzzing.

.PHONY: fuzz fuzz-seeds fuzz-build

FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= $(basename $(notdir $(wildcard fuzz/targets/*.rs)))
CARGO_FUZZ := $(TOOLS)/cargo-fuzz/bin/cargo-fuzz
RUST_HOST = $(shell rustc --print host-tuple)

fuzz: fuzz-seeds fuzz-build
	fuzz/run target/fuzz/build/$(RUST_HOST)/debug $(FUZZ_SECONDS) $(FUZZ_TARGETS)

fuzz-seeds:
	cargo run --locked --package dovetail-fuzz --example write_seeds target/fuzz/corpus

# RUSTC_BOOTSTRAP lets the stable compiler use AddressSanitizer.
fuzz-build: $(CARGO_FUZZ)
	RUSTC_BOOTSTRAP=1 RUSTC_WRAPPER=$(CURDIR)/fuzz/rustc \
		$(CARGO_FUZZ) build --dev --target $(RUST_HOST) --target-dir target/fuzz/build

$(CARGO_FUZZ):
	cargo install --locked --debug --root $(TOOLS)/cargo-fuzz cargo-fuzz@0.13.2

# Benchmarks that need no engine.

.PHONY: bench-boundary bench-arrow bench-codec bench-stalls bench-planner bench-kernels \
	bench-instructions bench-instructions-baseline kernel-instructions

bench-boundary: target/c/bench java-core
	benches/boundary/run

# On one core, which the library's own threads must share. ARROW_CASES is a part of some titles.
bench-arrow bench-codec: bench-%: $(LINEITEM)/lineitem.tbl
	cargo build --locked --release --package lineitem-bench
	taskset --cpu-list 0 target/release/lineitem-bench $* $< '$(ARROW_CASES)'

bench-stalls:
	cargo bench --locked --profile $(PROFILE) --bench stalls

bench-planner:
	cargo run --locked --release --quiet --package planner-bench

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
