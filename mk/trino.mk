# The Trino plugin: its folder, its tests through the SPI, and those on real Trino.
# docs/testing.md describes the targets and the variables that narrow them.

.PHONY: test-trino test-trino-server test-trino-query test-trino-stores test-trino-suites \
	bench-trino bench-trino-tpch bench-trino-scale

TRINO_SOURCES := java/pom.xml java/core/pom.xml java/trino/pom.xml \
	$(shell find java/core/src/main java/trino/src/main -type f)
TRINO_ROUNDS ?= 3
TRINO_FILTER = $(if $(TRINO_TESTS),-Dtest='$(TRINO_TESTS)')
TRINO_SERVER_TESTS := $(TESTING_MVN) -pl trino-server-tests test -Dtrino.home=$(TRINO_SERVER)

# $(call trino_spi_tests,CLASSES). The package keeps the core module's tests out.
trino_spi_tests = $(MVN) -pl trino -am test -Dsurefire.failIfNoSpecifiedTests=false \
	-Dtest='io/dovetail/trino/$1'

$(TRINO_PLUGIN): $(LIBRARY) $(TRINO_SOURCES)
	@echo "Building $@"
	$(MVN) -pl trino -am package -Dmaven.test.skip=true
	rm -rf $@ $@.part && mkdir -p $@.part
	cp java/core/target/dovetail-core-*.jar java/trino/target/dovetail-trino-*.jar \
		LICENSE THIRD-PARTY.txt $@.part
	mv $@.part $@

test-trino: native s3-test-server
	$(call trino_spi_tests,$(or $(TRINO_TESTS),*Test))

test-trino-server: $(TRINO_PLUGIN) trace-command | $(TRINO_SERVER)
	rm -rf java/testing/trino-server-tests/target/cluster-*
	scripts/with-minio $(TRINO_SERVER_TESTS) $(TRINO_FILTER)

# One query of test-trino-server, under each retry policy.
test-trino-query: $(TRINO_PLUGIN) | $(TRINO_SERVER)
	scripts/with-minio $(TRINO_SERVER_TESTS) -Dtest='QueriesTest#noRowIsSpooledInClearText'

test-trino-stores: $(TRINO_PLUGIN) | $(TRINO_SERVER)
	$(WITH_EVERY_STORE) $(TRINO_SERVER_TESTS) -Dtest=OnStores

test-trino-suites: $(TRINO_PLUGIN) | $(JAVA25_HOME)
	rm -rf java/testing/trino-suites/target/spool-*
	JAVA_HOME=$(JAVA25_HOME) $(TESTING_MVN) -pl trino-suites test $(TRINO_FILTER)

bench-trino: $(TRINO_PLUGIN) | $(TRINO_SERVER)
	@scripts/with-minio $(TRINO_SERVER_TESTS) -q -Dtest=JoinBenchmark -Drounds=$(TRINO_ROUNDS)

bench-trino-tpch: $(TRINO_PLUGIN) cloud-store | $(TRINO_SERVER)
	@$(TRINO_SERVER_TESTS) -q -Dtest=TpchBenchmark -Drounds=$(TRINO_ROUNDS)

bench-trino-scale: native s3-test-server
	@$(call trino_spi_tests,ScaleBenchmark)

# The server runs on the JDK 17 that builds the project, so the package's own JDK is left out.
$(TRINO_SERVER):
	@echo "Installing Trino 434 (once; 750 MB)"
	rm -rf $(TOOLS)/trino/conda-434
	$(CONDA_CREATE) $(TOOLS)/trino/conda-434 --no-deps trino-server=434
	ln -s conda-434/opt/trino-server $@

# Maven must reach the same repositories on it, so it trusts the certificates that the usual JDK does.
$(TOOLS)/jdk25/lib/jvm:
	@echo "Installing JDK 25 (once)"
	$(CONDA_CREATE) $(TOOLS)/jdk25 openjdk=25
	ln -sf "$$(java -XshowSettings:properties -version 2>&1 | sed -n 's/ *java.home = //p')/lib/security/cacerts" \
		$@/lib/security/cacerts
