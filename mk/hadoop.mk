# HDFS and Alluxio, and the engines on every kind of store. docs/stores.md describes the targets.

.PHONY: test-hdfs test-alluxio test-spark-stores test-spark-bad-network test-trino-stores \
	lint-store-servers

test-all: test-hdfs test-alluxio test-spark-stores test-spark-bad-network test-trino-stores
lint: lint-store-servers

WITH_EVERY_STORE := scripts/with-minio scripts/with-azurite scripts/with-hdfs scripts/with-alluxio

# The tests of faults stop parts of the one cluster, so they take turns.
test-hdfs:
	scripts/with-hdfs $(STORE_TESTS) ::hdfs:: --test-threads=1

test-alluxio:
	scripts/with-alluxio $(STORE_TESTS) ::alluxio:: --test-threads=1

# The recipe that starts Spark's tests is several commands, so the servers wrap a second make.
test-spark-stores: $(SPARK_JAR)
	$(WITH_EVERY_STORE) $(MAKE) -o native test-spark-local-$(SPARK_OLDEST) SPARK_LOCAL_TESTS=Stores

test-spark-bad-network: $(SPARK_JAR)
	scripts/with-minio scripts/with-azurite \
		$(MAKE) -o native test-spark-local-$(SPARK_OLDEST) SPARK_LOCAL_TESTS=BadNetwork

test-trino-stores: $(TRINO_PLUGIN) | $(TRINO_SERVER)
	$(WITH_EVERY_STORE) mvn -B -f java/trino-server-tests/pom.xml test \
		-Dtrino.home=$(TRINO_SERVER) -Dtest=OnStores

lint-store-servers:
	mvn -B -q -f java/store-servers/pom.xml spotless:check
