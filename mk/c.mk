# The C API: its header and libraries, its tests, and its benchmark.

CFLAGS ?= -O2 -g
C_WARNINGS := -Wall -Wextra -Wpedantic -Werror
C_COMPILE := $(CC) -std=c99 $(C_WARNINGS) $(CFLAGS) -Iinclude -pthread
C_LINK := -L$(dir $(LIBRARY)) -ldovetail '-Wl,-rpath,$$ORIGIN/../native'
C_SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all
C_HEADERS := include/dovetail.h tests/c/check.h
C_TESTS := misuse records tracker merge cancel monitoring abandoned fork
CRATE_VERSION := $(shell sed -n '0,/^version/s/^version = "\(.*\)"/\1/p' Cargo.toml)
# From the PATH, or else installed here.
VALGRIND := $(or $(shell command -v valgrind),$(TOOLS)/valgrind/bin/valgrind)

.PHONY: header dist-c test-c test-interop test-c-dist test-c-valgrind bench-boundary

dist: dist-c
test: test-c test-interop
test-all: test-c-dist test-c-valgrind
bench: bench-boundary

# Run it after changing src/ffi/c. A test fails if the header has drifted.
header:
	built=$$(cargo check --locked --message-format=json-render-diagnostics \
		| sed -n '/"package_id":"path+/s/.*"out_dir":"\([^"]*\)".*/\1/p'); \
	cp "$$built/dovetail.h" include/dovetail.h

# $(call install_c,PREFIX,SHARED_LIBRARY,STATIC_LIBRARY)
define install_c
mkdir -p $1/include $1/lib/pkgconfig
install -m 644 LICENSE THIRD-PARTY.txt $1
install -m 644 include/dovetail.h $1/include
install -m 755 $2 $1/lib
install -m 644 $3 $1/lib
sed 's/@VERSION@/$(CRATE_VERSION)/' src/ffi/dovetail.pc.in > $1/lib/pkgconfig/dovetail.pc
endef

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

target/c/interop-peer: tests/interop/peer.c $(C_HEADERS) | native target/c
	$(C_COMPILE) $< -o $@ $(C_LINK)

target/c/bench: benches/boundary/bench.c $(C_HEADERS) | native target/c
	$(C_COMPILE) $< -o $@ $(C_LINK) -l:liblz4.so.1

test-c: $(C_TESTS:%=target/c/test-%) target/c/example-sanitized s3-test-server
	tests/c/exports $(LIBRARY)
	for name in $(C_TESTS); do tests/c/on-folder target/c/test-$$name; done
	tests/c/example target/c/example-sanitized

test-interop: target/c/interop-peer java-core
	cargo build --locked --example interop-peer
	tests/interop/run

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
	micromamba create --yes --quiet --root-prefix $(TOOLS)/mamba --prefix $(TOOLS)/valgrind \
		--override-channels --channel conda-forge valgrind

test-c-valgrind: target/c/example s3-test-server $(VALGRIND)
	tests/c/example $(VALGRIND) --quiet --error-exitcode=1 --leak-check=full \
		--show-leak-kinds=definite,indirect --errors-for-leak-kinds=definite,indirect target/c/example

bench-boundary: target/c/bench java-core
	benches/boundary/run
