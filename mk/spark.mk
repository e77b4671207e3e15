# The Spark plugin: its jar, and its tests and benchmarks on real Spark.

SPARK_SOURCES := java/pom.xml java/core/pom.xml java/spark/pom.xml \
	$(shell find java/core/src/main java/spark/src java/testing/shared -type f)
SPARK_TESTS := $(CURDIR)/java/spark/target

$(SPARK_JAR): $(LIBRARY) $(SPARK_SOURCES)
	@echo "Building $@"
	$(MVN) -pl spark -am package -DskipTests
	mkdir -p dist $(SPARK_TESTS)/tmp
	cp java/spark/target/dovetail-spark.jar $@.part
	mv $@.part $@

# Any version of Spark. The parent folder serves as SPARK_HOME, from which executors start.
.PRECIOUS: $(TOOLS)/spark/%/jars
$(TOOLS)/spark/%/jars:
	@echo "Downloading Spark $*"
	mvn -B -q -f java/testing/spark-runtime/pom.xml dependency:copy-dependencies \
		-DincludeScope=runtime -Dspark.version=$* -Dscala.version=$(call spark_scala,$*) -DoutputDirectory=$@.part
	mv $@.part $@

# Tests. Each runs the finished jar, on the Spark version that ends the target's name.

.PHONY: test-spark test-spark-classes test-spark-executor-loss test-spark-kills test-spark-large test-spark-stores \
	test-spark-bad-network test-merge-requests test-spark-requests test-spark-long-session

SPARK_LOCAL_TESTS ?= Sql Adaptive Rdd Damage Attempts Kill CleanUp Settings Encryption Feature S3 \
	SharedFolder Merge MergeCoordinator MergeOnS3 MergedDamage HadoopSettings DriverHadoop Trace Monitoring \
	PlannedSizes BlockSampler Streaming Reaping Layout Linker StageHistory Inline Uploads UploadGate
SPARK_CLUSTER_TESTS ?= Copies Speculation ExecutorLoss ClusterDamage ClusterSettings ContainerMemory \
	Elasticity MergedExecutorLoss MergedClusterDamage History

# $(call spark_java,VERSION,FLAGS,FOLDER OF MORE JARS) CLASS ARGUMENTS
spark_java = env $(call spark_env,$1) java $(SPARK_JVM_FLAGS) -Xmx1g $2 \
	-Djava.io.tmpdir=$(SPARK_TESTS)/tmp -Ddovetail.top=$(CURDIR) \
	-cp '$(CURDIR)/$(SPARK_JAR):$(SPARK_TESTS)/test-classes:$(SPARK_TESTS)/junit/*:$(call spark_jars,$1)/*$(if $3,:$3/*)'

# Selects a class, as in Sql, or one of its methods, as in Sql#method.
HASH := \#
spark_select = $(if $(findstring $(HASH),$1), \
	--select-method=io.dovetail.spark.$(subst $(HASH),IT$(HASH),$1), \
	--select-class=io.dovetail.spark.$1IT)

# $(call spark_test,VERSION,CLASSES,FLAGS,FOLDER OF MORE JARS).
# Such short jobs end sooner without the optimising JIT.
spark_test = $(info Spark $1: $2) \
	$(call spark_java,$1,-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=200m -XX:+UseSerialGC $3,$4) \
	org.junit.platform.console.ConsoleLauncher execute --disable-banner --fail-if-no-tests \
	--config=junit.jupiter.execution.timeout.default=10m --include-classname='.*IT' \
	$(foreach test,$2,$(call spark_select,$(test)))

test-spark: test-spark-local-$(SPARK_OLDEST)

test-spark-local-%: $(SPARK_JAR) s3-test-server trace-command | $(call spark_jars,%)
	@$(call spark_test,$*,$(SPARK_LOCAL_TESTS))

test-spark-cluster-%: $(SPARK_JAR) s3-test-server | $(call spark_jars,%)
	@$(call spark_test,$*,$(SPARK_CLUSTER_TESTS))

test-spark-smoke-%: $(SPARK_JAR) | $(call spark_jars,%)
	@$(call spark_test,$*,Smoke Linker)

test-spark-checksum-%: $(SPARK_JAR) | $(call spark_jars,%)
	@$(call spark_test,$*,RowChecksum)

# SPARK_CLASSES, with the ACCELERATOR.
test-spark-classes: $(SPARK_JAR) s3-test-server trace-command | $(call spark_jars,$(SPARK))
	@$(call spark_test,$(SPARK),$(SPARK_CLASSES),-Ddovetail.accelerator=$(ACCELERATOR),$(TOOLS)/$(ACCELERATOR))

test-spark-executor-loss: $(SPARK_JAR) | $(call spark_jars,$(SPARK_NEWEST))
	@$(call spark_test,$(SPARK_NEWEST),ExecutorLoss$(HASH)duringTheReduceStage)

test-spark-kills: $(SPARK_JAR) | $(call spark_jars,$(SPARK_NEWEST))
	@$(call spark_test,$(SPARK_NEWEST),Kill,-Ddovetail.kills=1000)

test-spark-large: $(SPARK_JAR) | $(call spark_jars,$(SPARK_NEWEST))
	@$(call spark_test,$(SPARK_NEWEST),Large)

test-spark-stores: $(SPARK_JAR) | $(call spark_jars,$(SPARK_OLDEST))
	@$(WITH_EVERY_STORE) $(call spark_test,$(SPARK_OLDEST),Stores)

test-spark-bad-network: $(SPARK_JAR) | $(call spark_jars,$(SPARK_OLDEST))
	@scripts/with-minio scripts/with-azurite $(call spark_test,$(SPARK_OLDEST),BadNetwork)

test-merge-requests: $(SPARK_JAR) | $(call spark_jars,$(SPARK_NEWEST))
	@scripts/with-minio $(call spark_test,$(SPARK_NEWEST),MergeRequests)

test-spark-requests: $(SPARK_JAR) cloud-store | $(call spark_jars,$(SPARK_NEWEST))
	@$(call spark_test,$(SPARK_NEWEST),EightExecutors)

test-spark-long-session: $(SPARK_JAR) s3-test-server | $(call spark_jars,$(SPARK_NEWEST))
	@$(call spark_test,$(SPARK_NEWEST),Inline$(HASH)whatTheDriverHoldsStaysInItsBound,-Ddovetail.queries=2000)

# Table formats, each with the jars that suit a Spark version.
TABLE_JARS_delta-3.5.10 := io.delta:delta-spark_2.12:3.3.2 io.delta:delta-storage:3.3.2
TABLE_JARS_delta-4.1.4 := io.delta:delta-spark_4.1_2.13:4.1.0 io.delta:delta-storage:4.1.0
TABLE_JARS_iceberg-3.5.10 := org.apache.iceberg:iceberg-spark-runtime-3.5_2.12:1.10.1

.PRECIOUS: $(TOOLS)/tables/%
$(TOOLS)/tables/%:
	@echo "Downloading $(or $(TABLE_JARS_$*),$(error No jars are listed for $*))"
	$(call download_jars,$(TABLE_JARS_$*),$@.part)
	mv $@.part $@

test-spark-delta-%: $(SPARK_JAR) | $(call spark_jars,%) $(TOOLS)/tables/delta-%
	@$(call spark_test,$*,Delta,-Ddovetail.jars=$(lastword $|),$(lastword $|))

test-spark-iceberg-%: $(SPARK_JAR) | $(call spark_jars,%) $(TOOLS)/tables/iceberg-%
	@$(call spark_test,$*,Iceberg,,$(lastword $|))

# Hadoop's own connectors, on a Spark that has their version of Hadoop.

.PHONY: test-spark-connectors

$(TOOLS)/hadoop-connectors:
	@echo "Downloading Hadoop's connectors"
	mvn -B -q -f java/testing/hadoop-connectors/pom.xml dependency:copy-dependencies \
		-DincludeScope=runtime -DoutputDirectory=$@.part
	mv $@.part $@

test-spark-connectors: $(SPARK_JAR) trace-command | $(call spark_jars,4.1.4) $(TOOLS)/hadoop-connectors
	@AWS_EC2_METADATA_DISABLED=true scripts/with-minio scripts/with-azurite \
		$(call spark_test,4.1.4,Connectors,,$(lastword $|))

# PySpark.

.PRECIOUS: $(TOOLS)/pyspark/%/installed
$(TOOLS)/pyspark/%/installed:
	@echo "Installing PySpark $*"
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-compile 'pyspark$(if $(filter 3.%,$*),,[connect])==$*'
	touch $@

# $(call spark_python,VERSION) SCRIPT
spark_python = SPARK_LOCAL_IP=127.0.0.1 SPARK_LOCAL_HOSTNAME=127.0.0.1 \
	DOVETAIL_SPARK_JAR=$(CURDIR)/$(SPARK_JAR) PYSPARK_PYTHON=$(TOOLS)/pyspark/$1/bin/python \
	env -u SPARK_HOME $(TOOLS)/pyspark/$1/bin/python

test-spark-python-%: $(SPARK_JAR) | $(call pyspark,%)
	$(call spark_python,$*) java/spark/src/test/python/jobs.py ClassicJobs

test-spark-connect-%: $(SPARK_JAR) | $(call pyspark,%)
	$(call spark_python,$*) java/spark/src/test/python/jobs.py ConnectJobs

# Benchmarks of single features. mk/workloads.mk has those of whole jobs.

.PHONY: bench-spark-encryption bench-spark-memory bench-merge

bench-spark-encryption: $(SPARK_JAR) | $(call spark_jars,$(SPARK_NEWEST))
	@$(call spark_java,$(SPARK_NEWEST)) io.dovetail.spark.EncryptionCost

# Pairs of tasks at once, and megabytes for each.
SPARK_MEMORY_JOBS ?= 4 64 64 8
SPARK_MEMORY_HEAP_MIB ?= 2048
bench-spark-memory: $(SPARK_JAR) s3-test-server | $(call spark_jars,$(SPARK_NEWEST))
	@$(call spark_java,$(SPARK_NEWEST),-Ddovetail.heap=$(SPARK_MEMORY_HEAP_MIB)) \
		io.dovetail.spark.ResidentMemory $(SPARK_MEMORY_JOBS)

MERGE_ROUNDS ?= 3
MERGE_CASES ?= delayed large local
bench-merge: $(SPARK_JAR) | $(call spark_jars,$(SPARK_NEWEST))
	@scripts/with-minio $(call spark_java,$(SPARK_NEWEST)) \
		io.dovetail.spark.MergeBenchmark $(MERGE_ROUNDS) $(MERGE_CASES)
