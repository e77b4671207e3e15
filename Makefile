# The entry points, and every variable that two files share. A file in mk/ uses only these and its
# own, so the files can be read in any order. docs/testing.md describes the targets.

SHELL := bash
.SHELLFLAGS := -eu -o pipefail -c
.DEFAULT_GOAL := dist
.NOTPARALLEL:

# One run at a time in a checkout. Sub-makes share their parent's turn, and -n and -q build nothing.
ONLY_ASKING := $(findstring n,$(firstword -$(MAKEFLAGS)))$(findstring q,$(firstword -$(MAKEFLAGS)))
ifeq ($(ONLY_ASKING),)
ifneq ($(DOVETAIL_LOCKED_CHECKOUT),$(CURDIR))
$(if $(shell scripts/lock-for-process .make.lock $$PPID),,$(error Could not lock this checkout))
export DOVETAIL_LOCKED_CHECKOUT := $(CURDIR)
endif
endif

# The library that the plugins, tests and dist/ use. PROFILE=dev shares the Rust tests' build.
PROFILE ?= release
CARGO_FLAGS := $(if $(filter dev,$(PROFILE)),--all-targets,--profile $(PROFILE))
CARGO_OUTPUT := $(or $(CARGO_TARGET_DIR),target)/$(patsubst dev,debug,$(PROFILE))
CRATE_VERSION := $(shell sed -n '0,/^version/s/^version = "\(.*\)"/\1/p' Cargo.toml)
LIBRARY := target/native/libdovetail.so
SPARK_JAR := dist/dovetail-spark.jar
TRINO_PLUGIN := dist/trino/dovetail

# Servers, data sets and linters that the targets install.
export DOVETAIL_TOOLS ?= $(CURDIR)/.tools
TOOLS := $(DOVETAIL_TOOLS)
PYTHON_LINTERS := $(TOOLS)/python-linters/bin
SHELLCHECK := $(TOOLS)/shellcheck/bin/shellcheck
OLD_GLIBC := $(TOOLS)/glibc/x86_64-conda-linux-gnu/sysroot
TRINO_SERVER := $(TOOLS)/trino/434
WORKLOAD_DATA := $(TOOLS)/data
WORKLOADS := $(CURDIR)/java/testing/spark-workloads/target
# The newest Trino needs JDK 25. One is installed here, unless this names another.
JAVA25_HOME ?= $(TOOLS)/jdk25/lib/jvm

MVN := mvn -B -q -f java/pom.xml
TESTING_MVN := mvn -B -f java/testing/pom.xml
CONDA_CREATE := micromamba create --yes --quiet --root-prefix $(TOOLS)/mamba \
	--override-channels --channel conda-forge --prefix
WITH_EVERY_STORE := scripts/with-minio scripts/with-azurite scripts/with-hdfs scripts/with-alluxio

# $(call download_jars,COORDINATES,FOLDER)
download_jars = for jar in $1; do \
	mvn -B -q org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy -Dartifact=$$jar -DoutputDirectory=$2; done

# Its argument on x86-64, where the cross compilers run, and nothing elsewhere.
on_x86 = $(if $(filter x86_64,$(shell uname -m)),$1)

# $(call install_c,PREFIX,SHARED_LIBRARY,STATIC_LIBRARY)
define install_c
mkdir -p $1/include $1/lib/pkgconfig
install -m 644 LICENSE THIRD-PARTY.txt $1
install -m 644 include/dovetail.h $1/include
install -m 755 $2 $1/lib
install -m 644 $3 $1/lib
sed 's/@VERSION@/$(CRATE_VERSION)/' src/ffi/dovetail.pc.in > $1/lib/pkgconfig/dovetail.pc
endef

SPARK_OLDEST := 3.5.10
SPARK_NEWEST := 4.3.0
SPARK_VERSIONS := $(SPARK_OLDEST) 4.0.5 4.1.4 4.2.1 $(SPARK_NEWEST)

SPARK ?= $(SPARK_NEWEST)
# comet or gluten, on a SPARK that suits it. mk/native.mk has the targets that set both.
ACCELERATOR ?=

# What spark-submit would pass to the JVM.
SPARK_JVM_FLAGS := -XX:+IgnoreUnrecognizedVMOptions \
	$(foreach package,java.lang java.lang.invoke java.lang.reflect java.io java.net java.nio \
		java.util java.util.concurrent java.util.concurrent.atomic jdk.internal.ref sun.nio.ch \
		sun.nio.cs sun.security.action sun.util.calendar,--add-opens=java.base/$(package)=ALL-UNNAMED) \
	-Djdk.reflect.useDirectMethodHandle=false -Dio.netty.tryReflectionSetAccessible=true

# Each takes a Spark version: $(call spark_env,4.3.0) java -cp '$(call spark_jars,4.3.0)/*' ...
spark_scala = $(if $(filter 3.%,$1),2.12,2.13)
spark_jars = $(TOOLS)/spark/$1/jars
spark_env = SPARK_HOME=$(TOOLS)/spark/$1 SPARK_SCALA_VERSION=$(call spark_scala,$1) \
	SPARK_LOCAL_IP=127.0.0.1 SPARK_LOCAL_HOSTNAME=127.0.0.1
pyspark = $(TOOLS)/pyspark/$1/installed

.PHONY: dist demo lint test test-smoke test-make test-all bench bench-all prepare-ci ci-tools clean

dist: dist-c dist-cli dist-java $(SPARK_JAR) $(TRINO_PLUGIN) dist-python

demo: demo-spark

lint: lint-make lint-shell lint-python lint-java lint-licenses lint-rust lint-kernels lint-features

TESTS_OF_EVERY_CHANGE := test-rust test-c test-trace-c test-java test-python test-interop test-trino \
	test-spark-local-$(SPARK_OLDEST)

test: $(TESTS_OF_EVERY_CHANGE)

# What CI takes from the longer tests.
test-smoke: test-make $(call on_x86,test-glibc) test-minio-conformance \
	test-spark-smoke-$(SPARK_NEWEST) test-spark-checksum-$(SPARK_NEWEST) test-spark-executor-loss \
	test-smoke-comet test-trino-query

test-make:
	python3 -B -m unittest discover --start-directory tests/make

# The stages, with the cheapest and most telling first. None runs the tests of another.
TEST_STAGES := $(TESTS_OF_EVERY_CHANGE) test-make $(call on_x86,test-glibc) \
	test-spark-smoke-$(SPARK_NEWEST) test-spark-checksum-$(SPARK_NEWEST) \
	test-minio test-checksums test-users test-patience test-azure test-hdfs test-alluxio test-fuse \
	test-c-dist test-pyarrow test-wheel test-python-oldest test-c-valgrind test-spark-answers \
	test-spark-cluster-$(SPARK_NEWEST) test-trino-server test-spark-local-$(SPARK_NEWEST) \
	test-spark-cluster-$(SPARK_OLDEST) \
	$(addprefix test-spark-smoke-,$(filter-out $(SPARK_NEWEST),$(SPARK_VERSIONS))) \
	test-spark-stores test-spark-connectors test-trino-stores test-spark-bad-network test-merge-requests \
	test-spark-requests test-spark-long-session \
	test-spark-python-$(SPARK_OLDEST) test-spark-python-$(SPARK_NEWEST) \
	test-spark-connect-$(SPARK_NEWEST) \
	test-spark-delta-3.5.10 test-spark-delta-4.1.4 test-spark-iceberg-3.5.10 \
	test-spark-kills test-spark-large $(call on_x86,test-neon) \
	test-spark-tpch-$(SPARK_NEWEST) test-spark-tpch-$(SPARK_OLDEST) \
	$(foreach kind,test test-tpch test-kills test-tpcds,$(kind)-comet $(call on_x86,$(kind)-gluten)) \
	test-ballista lint-ballista test-hosts-spark test-hosts-trino test-yarn test-kubernetes \
	test-hosts-soak \
	test-trino-suites test-spark-suites test-spark-tpcds test-spark-tpcds-kills test-wheel-from-git \
	$(call on_x86,test-release)

BENCH_STAGES := bench-instructions bench-boundary bench-spark-repartition bench-spark-small \
	bench-trino-tpch

# Those with a Cargo build of their own come last, so the plugins' library is not built again.
LONG_BENCH_STAGES := bench-spark-encryption bench-trino \
	bench-spark-memory bench-trino-scale bench-merge bench-spark-shapes \
	bench-spark-tpch bench-spark-oldest bench-spark-tpcds bench-comet $(call on_x86,bench-gluten) \
	bench-ballista bench-kernels bench-arrow bench-codec bench-planner bench-stalls

RUN_STAGES = python3 -B scripts/stages.py --records '$(TOOLS)/stages/$(PROFILE)' \
	--only '$(STAGES)' --since '$(SINCE)'

# A variable such as QUERIES changes what a stage does, so a pass counts only with the same ones.
GIVEN_VARIABLES = $(foreach name,$(filter-out STAGES SINCE PROFILE DOVETAIL_TOOLS,$(.VARIABLES)), \
	$(if $(filter command,$(origin $(name))),$(name)))
test-all bench bench-all: export DOVETAIL_STAGE_VARIABLES = \
	$(strip $(foreach name,$(sort $(GIVEN_VARIABLES)),$(name)=$(value $(name))))

test-all:
	@$(RUN_STAGES) $(TEST_STAGES)

bench:
	@$(RUN_STAGES) --show-output $(BENCH_STAGES)

bench-all:
	@$(RUN_STAGES) --show-output $(BENCH_STAGES) $(LONG_BENCH_STAGES)

# Downloads while Rust compiles. The two share no file, and both end before this does.
prepare-ci:
	$(MAKE) ci-tools & tools=$$!; \
	$(MAKE) native || { wait; exit 1; }; \
	wait $$tools

ci-tools: $(PYTHON_LINTERS)/mypy $(SHELLCHECK) $(call on_x86,$(OLD_GLIBC)) $(TRINO_SERVER) \
		$(call spark_jars,$(SPARK_OLDEST)) $(call spark_jars,$(SPARK_NEWEST)) compile-java
	scripts/install-minio

clean:
	rm -rf target dist java/target java/*/target java/testing/*/target

MAKE_PARTS := $(wildcard mk/*.mk)
include $(MAKE_PARTS)
