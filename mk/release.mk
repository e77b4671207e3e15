# The builds for both processors against the oldest supported glibc, and everything that a release
# holds, in dist/release. These targets run on x86-64 Linux. docs/install.md describes them.

.PHONY: test-glibc test-neon qemu release release-clean release-crate release-java test-release \
	licenses

GLIBC_FLOOR := 2.17
ARCHITECTURES := x86_64 aarch64
CROSS := $(TOOLS)/cross
CARGO_HOME ?= $(HOME)/.cargo

# Each takes an architecture.
cross_tool = $(CROSS)/bin/$1-conda-linux-gnu-
cross_output = target/cross/$1-unknown-linux-gnu/release
cross_library = target/cross/native/linux-$(subst x86_64,amd64,$1)/libdovetail.so

CROSS_CARGO := env RUSTC=$(CROSS)/bin/rustc RUSTFLAGS=--remap-path-prefix=$(CARGO_HOME)=cargo \
	CARGO_TARGET_DIR=$(CURDIR)/target/cross \
	CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER=$(call cross_tool,x86_64)gcc \
	CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=$(call cross_tool,aarch64)gcc \
	$(foreach arch,$(ARCHITECTURES),CC_$(arch)_unknown_linux_gnu=$(call cross_tool,$(arch))gcc \
		AR_$(arch)_unknown_linux_gnu=$(call cross_tool,$(arch))ar) \
	$(CROSS)/bin/cargo

# The stripped library goes in a folder that is named as Java names the platform.
cross-%: $(CROSS)/installed
	$(CROSS_CARGO) build --locked --release --target $*-unknown-linux-gnu
	scripts/check-symbols $(GLIBC_FLOOR) $(addprefix $(call cross_output,$*)/,libdovetail.so dovetail)
	mkdir -p $(dir $(call cross_library,$*))
	$(call cross_tool,$*)strip --strip-debug -o $(call cross_library,$*) $(call cross_output,$*)/libdovetail.so

# The check that CI can afford: links the objects of this machine's build against the old glibc,
# which fails if any of them calls a newer function.
test-glibc: native | $(OLD_GLIBC)
	$(CC) -shared -s -o target/old-glibc.so --sysroot=$(OLD_GLIBC) -B$(OLD_GLIBC)/usr/lib64 \
		-Wl,--no-undefined,--gc-sections,--exclude-libs,ALL \
		$$(nm --dynamic --defined-only --format=posix $(LIBRARY) | sed 's/ .*//; s/^/-u/') \
		$(CARGO_OUTPUT)/libdovetail.a $$(sed -n 's/^Libs.private://p' src/ffi/dovetail.pc.in)
	scripts/check-symbols $(GLIBC_FLOOR) target/old-glibc.so

# The kernels depend on nothing else, so their tests build alone in seconds.
test-neon: $(CROSS)/installed qemu
	mkdir -p target
	$(CROSS)/bin/rustc --edition 2024 --test -O -D warnings -A dead_code \
		--target aarch64-unknown-linux-gnu -C linker=$(call cross_tool,aarch64)gcc \
		-o target/neon-tests src/codec/kernels/mod.rs
	qemu-aarch64 -L $(CROSS)/aarch64-conda-linux-gnu/sysroot \
		-E LD_LIBRARY_PATH=$$(dirname $$($(call cross_tool,aarch64)gcc -print-file-name=libgcc_s.so.1)) \
		target/neon-tests

qemu:
	hash qemu-aarch64 \
		|| { apt-get update -qq && apt-get install -qq -y --no-install-recommends qemu-user; } \
		|| { echo "Install qemu-aarch64, which Debian has in qemu-user"; exit 1; }

$(OLD_GLIBC):
	$(CONDA_CREATE) $(TOOLS)/glibc sysroot_linux-64=$(GLIBC_FLOOR)

# conda-forge's compilers would write their own folder into each program's library search path.
$(CROSS)/installed:
	@echo "Installing the cross compilers (once)"
	rm -rf $(CROSS)
	$(CONDA_CREATE) $(CROSS) rust=1.94.0 rust-std-aarch64-unknown-linux-gnu=1.94.0 \
		$(foreach platform,64 aarch64,gcc_impl_linux-$(platform)=14.3 sysroot_linux-$(platform)=$(GLIBC_FLOOR))
	sed -i 's/%{!static:-rpath [^}]*}//' $(CROSS)/lib/gcc/*/*/specs
	touch $@

# The release.

RELEASE := dist/release
RELEASE_NAME := dovetail-$(CRATE_VERSION)
RELEASE_STAGE := target/release-stage
RELEASE_MAVEN := $(RELEASE)/maven/io/dovetail
release_tar = tar --create --gzip --sort=name --owner=0 --group=0 --numeric-owner \
	--directory $(RELEASE_STAGE) --file

release: lint-licenses release-clean release-crate $(ARCHITECTURES:%=release-c-%) release-java
	cd $(RELEASE) && sha256sum *.crate *.jar *.tar.gz > SHA256SUMS

release-clean:
	rm -rf $(RELEASE) $(RELEASE_STAGE) java/*/target/release
	mkdir -p $(RELEASE)

# test-release builds the package, which is all that verifying would do.
release-crate:
	cargo package --locked --no-verify $(PACKAGE_FLAGS) --quiet --package dovetail
	cp target/package/$(RELEASE_NAME).crate $(RELEASE)

release-c-%: prefix = $(RELEASE_STAGE)/$(RELEASE_NAME)-linux-$*
release-c-%: cross-%
	$(call install_c,$(prefix),$(call cross_library,$*),$(call cross_output,$*)/libdovetail.a)
	install -D -m 755 -t $(prefix)/bin $(call cross_output,$*)/dovetail
	install -D -m 644 -t $(prefix)/examples examples/c/shuffle.c
	$(call cross_tool,$*)strip --strip-debug $(prefix)/bin/dovetail $(prefix)/lib/libdovetail.a
	$(release_tar) $(RELEASE)/$(notdir $(prefix)).tar.gz $(notdir $(prefix))

release-java: $(ARCHITECTURES:%=cross-%)
	$(MVN) -P release deploy -Dmaven.test.skip=true \
		'-DaltDeploymentRepository=release::file://$(CURDIR)/$(RELEASE)/maven'
	cp $(RELEASE_MAVEN)/dovetail-spark/*/dovetail-spark-$(CRATE_VERSION).jar $(RELEASE)/dovetail-spark.jar
	install -D -m 644 -t $(RELEASE_STAGE)/dovetail LICENSE THIRD-PARTY.txt \
		$(foreach module,core trino,$(RELEASE_MAVEN)/dovetail-$(module)/*/*-$(CRATE_VERSION).jar)
	$(release_tar) $(RELEASE)/dovetail-trino-$(CRATE_VERSION).tar.gz dovetail

# RELEASE_TESTS narrows them, as in RELEASE_TESTS='-k test_spark'.
test-release: PACKAGE_FLAGS := --allow-dirty
test-release: release qemu s3-test-server java-core \
		| $(call pyspark,$(SPARK_OLDEST)) $(call pyspark,$(SPARK_NEWEST))
	DOVETAIL_VERSION=$(CRATE_VERSION) SPARK_OLDEST=$(SPARK_OLDEST) SPARK_NEWEST=$(SPARK_NEWEST) \
		python3 -B -m unittest discover --verbose --start-directory tests/release $(RELEASE_TESTS)

# Run it after changing Cargo.lock.
licenses:
	python3 scripts/third_party.py > THIRD-PARTY.txt.part
	mv THIRD-PARTY.txt.part THIRD-PARTY.txt
