# Whole Spark workloads beside stock Spark: the demo, the benchmark, TPC-H, TPC-DS and Spark's own
# suites. docs/testing.md describes the targets and the variables that narrow them.

TPCH_TARGETS := test-spark-tpch-$(SPARK_OLDEST) test-spark-tpch-$(SPARK_NEWEST)

.PHONY: demo-spark bench-spark test-spark-tpch $(TPCH_TARGETS) test-spark-tpcds \
	test-spark-tpcds-kills test-spark-suites test-spark-answers lint-workloads

demo: demo-spark
bench: bench-spark
test-all: test-spark-answers test-spark-tpch test-spark-suites test-spark-tpcds test-spark-tpcds-kills
lint: lint-workloads

SPARK ?= $(SPARK_NEWEST)
JOBS ?= wide-200 wide-2000 narrow-200 narrow-2000
ROUNDS ?= 3
KILL_SEED ?= 1
SHUFFLE_MANAGER ?= io.dovetail.spark.DovetailShuffleManager
# The suites need the test jars of core, catalyst and sql, which not every release has.
SUITES_SPARK := 3.5.8

WORKLOADS := $(CURDIR)/java/spark-workloads/target
SUITES_TARGET := $(CURDIR)/java/spark-suites/target
WORKLOAD_DATA := $(TOOLS)/data
WORKLOAD_MVN := $(MVN) -P workloads
TPC_GENERATOR := $(TOOLS)/tpc-generators/bin/tpcgen-cli

# Queries and tests that each run once end sooner without the optimising compiler.
QUICK_JIT := -XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=400m

# $(call workload_java,VERSION,FLAGS) CLASS ARGUMENTS
# Scratch files go beside the build, since /tmp may be memory and would flatter the benchmark.
workload_java = $(call spark_env,$1) java $(SPARK_JVM_FLAGS) -Xms3g -Xmx3g $2 $(JAVA_FLAGS) \
	-Djava.io.tmpdir=$(WORKLOADS)/tmp \
	-cp '$(WORKLOADS)/classes:$(CURDIR)/dist/dovetail-spark.jar:$(call spark_jars,$1)/*:$(WORKLOADS)/lib/*'

# $(call query_check,VERSION,SET,FLAGS)
query_check = $(if $(findstring minio,$(STORES)),scripts/with-minio) \
	env $(call workload_java,$1,-XX:+UseParallelGC $3) io.dovetail.workloads.QueryCheck \
	--set=$2 --data=$(WORKLOAD_DATA)/$2-1 --stores='$(STORES)' --queries='$(QUERIES)'

WORKLOAD_NEEDS := dist/dovetail-spark.jar $(WORKLOADS)/compiled

demo-spark: $(WORKLOAD_NEEDS) | $(call spark_jars,$(SPARK)) $(WORKLOAD_DATA)/demo
	@$(call workload_java,$(SPARK)) io.dovetail.workloads.Demo --data=$(WORKLOAD_DATA)/demo

bench-spark: $(WORKLOAD_NEEDS) | $(call spark_jars,$(SPARK)) $(WORKLOAD_DATA)/tpch-2-lineitem
	@$(call workload_java,$(SPARK)) io.dovetail.workloads.Benchmark \
		--data=$(WORKLOAD_DATA)/tpch-2-lineitem --jobs='$(JOBS)' --rounds=$(ROUNDS)

test-spark-tpch: $(TPCH_TARGETS)

$(TPCH_TARGETS): STORES ?= local minio
$(TPCH_TARGETS): test-spark-tpch-%: $(WORKLOAD_NEEDS) | $(call spark_jars,%) $(WORKLOAD_DATA)/tpch-1
	@echo "TPC-H"
	@$(call query_check,$*,tpch)

test-spark-tpcds test-spark-tpcds-kills: STORES ?= local
test-spark-tpcds: $(WORKLOAD_NEEDS) | $(call spark_jars,$(SPARK)) $(WORKLOAD_DATA)/tpcds-1
	@echo "TPC-DS"
	@$(call query_check,$(SPARK),tpcds,$(QUICK_JIT))

test-spark-tpcds-kills: $(WORKLOAD_NEEDS) | $(call spark_jars,$(SPARK)) $(WORKLOAD_DATA)/tpcds-1
	@echo "TPC-DS, while executors are killed"
	@$(call query_check,$(SPARK),tpcds,$(QUICK_JIT) \
		-Dspark.executor.extraJavaOptions='-XX:+UseSerialGC $(QUICK_JIT)') --kill-seed=$(KILL_SEED)

# The properties are those that Spark's own build gives its tests.
test-spark-suites: dist/dovetail-spark.jar $(SUITES_TARGET)/compiled | $(call spark_jars,$(SUITES_SPARK))
	@echo "Spark $(SUITES_SPARK)'s own suites; its log is $(SUITES_TARGET)/run/spark.log"
	@rm -rf $(SUITES_TARGET)/run && mkdir -p $(SUITES_TARGET)/run/tmp
	@cd $(SUITES_TARGET)/run && $(call spark_env,$(SUITES_SPARK)) SPARK_TESTING=1 \
		JAVA_TOOL_OPTIONS='-XX:+UseSerialGC $(QUICK_JIT)' \
		java $(SPARK_JVM_FLAGS) -ea -Xms2g -Xmx4g -Xss4m $(JAVA_FLAGS) -Djava.io.tmpdir="$$PWD/tmp" \
		-Dspark.testing=true -Dspark.test.home=$(TOOLS)/spark/$(SUITES_SPARK) \
		-Dspark.ui.enabled=false -Dspark.ui.showConsoleProgress=false -Dspark.master.rest.enabled=false \
		-Dspark.unsafe.exceptionOnMemoryLeak=true -Dspark.shuffle.manager=$(SHUFFLE_MANAGER) \
		-cp '$(SUITES_TARGET)/classes:$(CURDIR)/dist/dovetail-spark.jar:$(call spark_jars,$(SUITES_SPARK))/*:$(SUITES_TARGET)/lib/*' \
		io.dovetail.suites.SuiteRunner $(CURDIR)/java/spark-suites/suites.txt '$(value TESTS)' $(SUITES)

test-spark-answers:
	$(WORKLOAD_MVN) -pl spark-workloads test

lint-workloads:
	$(WORKLOAD_MVN) -pl spark-workloads,spark-suites spotless:check

$(WORKLOADS)/compiled: $(shell find java/spark-workloads/pom.xml java/spark-workloads/src/main -type f)
	$(WORKLOAD_MVN) -pl spark-workloads compile
	@mkdir -p $(WORKLOADS)/tmp && touch $@

$(SUITES_TARGET)/compiled: $(shell find java/spark-suites/pom.xml java/spark-suites/src -type f)
	$(WORKLOAD_MVN) -pl spark-suites compile
	@touch $@

# Each data set is written under another name first, so that an interrupted run leaves none.
$(WORKLOAD_DATA)/demo: | $(WORKLOADS)/compiled $(call spark_jars,$(SPARK))
	@echo "Generating TPC-H orders and lineitem at scale 1 (once; about a minute)"
	@rm -rf $@.part
	@$(call workload_java,$(SPARK),-XX:+UseParallelGC) io.dovetail.workloads.DemoData --data=$@.part
	@mv $@.part $@

$(WORKLOAD_DATA)/tpch-1: TABLES := tpch parquet --scale-factor 1
$(WORKLOAD_DATA)/tpch-2-lineitem: TABLES := tpch parquet --scale-factor 2 --tables lineitem --parts 16
$(WORKLOAD_DATA)/tpcds-1: TABLES := tpcds parquet --scale-factor 1
$(addprefix $(WORKLOAD_DATA)/,tpch-1 tpch-2-lineitem tpcds-1): | $(TPC_GENERATOR)
	rm -rf $@.part
	$(TPC_GENERATOR) $(TABLES) --output-dir $@.part
	mv $@.part $@

$(TPC_GENERATOR):
	python3 -m venv $(TOOLS)/tpc-generators
	$(TOOLS)/tpc-generators/bin/pip install --quiet tpcgen-cli==4.0.0
