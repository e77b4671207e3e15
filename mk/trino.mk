# The Trino plugin: its folder, its tests through the SPI, and those on real Trino.
# docs/testing.md describes the targets and the variables that narrow them.

.PHONY: test-trino test-trino-server test-trino-stores test-trino-suites bench-trino \
	bench-trino-scale lint-trino

TRINO_PLUGIN := dist/trino/dovetail
TRINO_SOURCES := java/pom.xml java/core/pom.xml java/trino/pom.xml \
	$(shell find java/core/src/main java/trino/src/main -type f)
TRINO_SERVER := $(TOOLS)/trino/434
# The newest Trino needs JDK 25. One is installed here, unless this names another.
JAVA25_HOME ?= $(TOOLS)/jdk25/lib/jvm
TRINO_ROUNDS ?= 3

TRINO_FILTER = $(if $(TRINO_TESTS),-Dtest='$(TRINO_TESTS)')
trino_server_mvn = scripts/with-minio mvn -B -f java/trino-server-tests/pom.xml test \
	-Dtrino.home=$(TRINO_SERVER)
trino_conda = micromamba create --yes --quiet --root-prefix $(TOOLS)/mamba \
	--override-channels --channel conda-forge --prefix

dist: $(TRINO_PLUGIN)
test: test-trino
test-all: test-trino-server test-trino-stores test-trino-suites
bench: bench-trino bench-trino-scale
lint: lint-trino

$(TRINO_PLUGIN): $(LIBRARY) $(TRINO_SOURCES)
	@echo "Building $@"
	$(MVN) -pl trino -am package -Dmaven.test.skip=true
	rm -rf $@ $@.part && mkdir -p $@.part
	cp java/core/target/dovetail-core-*.jar java/trino/target/dovetail-trino-*.jar \
		LICENSE THIRD-PARTY.txt $@.part
	mv $@.part $@

# The package filter keeps the core module's tests out.
test-trino: native s3-test-server
	$(MVN) -pl trino -am test -Dsurefire.failIfNoSpecifiedTests=false \
		-Dtest='io/dovetail/trino/$(or $(TRINO_TESTS),*Test)'

test-trino-server: $(TRINO_PLUGIN) | $(TRINO_SERVER)
	rm -rf java/trino-server-tests/target/cluster-*
	$(trino_server_mvn) $(TRINO_FILTER)

test-trino-stores: $(TRINO_PLUGIN) | $(TRINO_SERVER)
	$(WITH_EVERY_STORE) mvn -B -f java/trino-server-tests/pom.xml test \
		-Dtrino.home=$(TRINO_SERVER) -Dtest=OnStores

test-trino-suites: $(TRINO_PLUGIN) | $(JAVA25_HOME)
	rm -rf java/trino-suites/target/spool-*
	JAVA_HOME=$(JAVA25_HOME) mvn -B -f java/trino-suites/pom.xml test $(TRINO_FILTER)

bench-trino: $(TRINO_PLUGIN) | $(TRINO_SERVER)
	@$(trino_server_mvn) -q -Dtest=JoinBenchmark -Drounds=$(TRINO_ROUNDS)

bench-trino-scale:
	@$(MAKE) --no-print-directory test-trino TRINO_TESTS=ScaleBenchmark

# These two modules are outside the default build, which needs only one JDK.
lint-trino:
	mvn -B -q -f java/trino-server-tests/pom.xml spotless:check
	mvn -B -q -f java/trino-suites/pom.xml spotless:check

# The server runs on the JDK 17 that builds the project, so the package's own JDK is left out.
$(TRINO_SERVER):
	@echo "Installing Trino 434 (once; 750 MB)"
	rm -rf $(TOOLS)/trino/conda-434
	$(trino_conda) $(TOOLS)/trino/conda-434 --no-deps trino-server=434
	ln -s conda-434/opt/trino-server $@

$(TOOLS)/jdk25/lib/jvm:
	@echo "Installing JDK 25 (once)"
	$(trino_conda) $(TOOLS)/jdk25 openjdk=25
