# Each kind of store, and bad networks. docs/testing.md describes the targets.
# Prerequisites are expanded as they are read, so this file's name must sort after spark.mk.

.PHONY: s3-test-server test-minio test-azure test-hdfs test-alluxio test-fuse test-checksums \
	test-users test-patience test-spark-stores test-spark-bad-network bench-stalls lint-store-servers

test-all: test-minio test-azure test-hdfs test-alluxio test-fuse test-checksums test-patience \
	test-users test-spark-stores test-spark-bad-network
bench: bench-stalls
lint: lint-store-servers

# Runs the ignored tests that have what follows in their names.
STORE_TESTS := cargo test --locked --test suite -- --ignored
WITH_EVERY_STORE := scripts/with-minio scripts/with-azurite scripts/with-hdfs scripts/with-alluxio

# Builds target/debug/examples/s3-test-server.
s3-test-server:
	cargo build --locked --example s3-test-server

test-minio:
	scripts/with-minio $(STORE_TESTS) ::minio --skip over_https
	scripts/with-minio --https $(STORE_TESTS) ::minio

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

# These act as other users, which only the superuser can.
test-users:
	$(STORE_TESTS) ::as_root_

# Over plain HTTP, where a relay can flip a bit.
test-checksums:
	scripts/with-minio $(STORE_TESTS) stores::uploads

# The long versions of tests that mostly wait.
test-patience:
	$(STORE_TESTS) ::at_length_

# The recipe that starts Spark's tests is several commands, so the servers wrap a second make.
test-spark-stores: $(SPARK_JAR)
	$(WITH_EVERY_STORE) $(MAKE) -o native test-spark-local-$(SPARK_OLDEST) SPARK_LOCAL_TESTS=Stores

test-spark-bad-network: $(SPARK_JAR)
	scripts/with-minio scripts/with-azurite \
		$(MAKE) -o native test-spark-local-$(SPARK_OLDEST) SPARK_LOCAL_TESTS=BadNetwork

bench-stalls:
	cargo bench --locked --profile $(PROFILE) --bench stalls

lint-store-servers:
	mvn -B -q -f java/store-servers/pom.xml spotless:check
