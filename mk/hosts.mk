# Clusters of several hosts, and the Spark application that every cluster test submits.

CLUSTER_JOB := target/clusters/shuffle-job.jar

# Built on the oldest Spark, it runs on all.
$(CLUSTER_JOB): $(shell find java/testing/cluster-job/src -type f) | $(call spark_jars,$(SPARK_OLDEST))
	rm -rf $@.classes
	javac --release 17 -proc:none -Xlint:all,-path,-classfile -Werror -d $@.classes \
		-cp '$(call spark_jars,$(SPARK_OLDEST))/*' $^
	jar --create --file $@ -C $@.classes .

.PHONY: test-hosts test-hosts-spark test-hosts-trino test-hosts-soak host-tools

SOAK_MINUTES ?= 30
SOAK_SEED ?= 1

# $(call on_hosts,MODULE). Each gets namespaces of its own, and logs to a folder of its name.
on_hosts = rm -rf target/clusters/hosts/$1; \
	SPARK_VERSION=$(SPARK) SPARK_SCALA_VERSION=$(call spark_scala,$(SPARK)) \
	SPARK_JVM_FLAGS='$(SPARK_JVM_FLAGS)' TRINO_SERVER=$(TRINO_SERVER) \
	CLUSTER_LOGS=target/clusters/hosts/$1 tests/clusters/isolate \
	python3 tests/clusters/hosts/$1.py --verbose $(addprefix -k ,$(HOSTS_TESTS))

test-hosts: test-hosts-spark test-hosts-trino

test-hosts-spark: $(SPARK_JAR) $(CLUSTER_JOB) host-tools | $(call spark_jars,$(SPARK))
	@$(call on_hosts,test_spark)

test-hosts-trino: $(TRINO_PLUGIN) host-tools | $(TRINO_SERVER)
	@$(call on_hosts,test_trino)

test-hosts-soak: $(SPARK_JAR) $(CLUSTER_JOB) host-tools | $(call spark_jars,$(SPARK))
	@export SOAK_MINUTES=$(SOAK_MINUTES) SOAK_SEED=$(SOAK_SEED); $(call on_hosts,test_soak)

host-tools:
	@scripts/install-minio
	@hash ip pgrep nft dpipe wirefilter faketime \
		|| { apt-get update -qq && apt-get install -qq -y --no-install-recommends \
			iproute2 procps nftables vde2 faketime; } \
		|| { echo "Install iproute2, procps, nftables, vde2 and faketime, as Debian names them"; exit 1; }
