# Whole Spark workloads beside stock Spark: the demo, the benchmark, TPC-H, TPC-DS and Spark's own
# suites. docs/testing.md describes the targets and the variables that narrow them.

TPCH_TARGETS := $(SPARK_VERSIONS:%=test-spark-tpch-%)

.PHONY: demo-spark bench-spark bench-spark-repartition bench-spark-small bench-spark-shapes bench-spark-tpch \
	bench-spark-tpcds bench-spark-oldest bench-report test-spark-tpch $(TPCH_TARGETS) \
	test-spark-tpcds test-spark-tpch-kills test-spark-tpcds-kills test-spark-suites test-spark-answers

KILL_SEED ?= 1
SHUFFLE_MANAGER ?= io.dovetail.spark.DovetailShuffleManager
# The suites need the test jars of core, catalyst and sql, which not every release has.
SUITES_SPARK := 3.5.8

# The benchmark's variables.
# Stock Spark; Dovetail on the cloud profile, and there with cache.size=0. Others are `local` for a
# folder, `minio`, and `other`: Spark's defaults with OTHER_CONF, and OTHER_JARS first on the class path.
CONTENDERS ?= stock cloud no-cache
# Processes of one core each. With 0, the driver runs the tasks on two cores.
EXECUTORS ?= 2
# Jobs or groups of them. After an @ come the only contenders that a job is timed on.
JOBS ?= repartition $(addsuffix @stock+cloud,shapes tiny micro-batch tpch tpcds)
ROUNDS ?= 3
# The rounds of every TPC query, and the most that are added for a short or a slower one.
QUERY_ROUNDS ?= 1
EXTRA_ROUNDS ?= 4
# The part of each job's rows that is used. The TPC queries and the tiny job keep their size.
SIZE ?= 1
# The part of a job's maps, or of the queries, that the warm-up runs and compares by hash.
WARM_UP ?= 0.125
# For every contender: Spark settings as KEY=VALUE, and JVM flags, in which {contender} is replaced.
CONF ?=
WORKER_FLAGS ?=
# Spark settings for Dovetail's contenders alone.
DOVETAIL_CONF ?=
RESULTS ?= target/bench/spark.jsonl
CHART ?= docs/performance.svg

SUITES_TARGET := $(CURDIR)/java/testing/spark-suites/target
TPC_GENERATOR := $(TOOLS)/tpc-generators/bin/tpcgen-cli

# Queries and tests that each run once end sooner without the optimising compiler.
QUICK_JIT := -XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=400m

# $(call workload_java,VERSION,FLAGS) CLASS ARGUMENTS
# Scratch files go beside the build, since /tmp may be memory and would flatter the benchmark.
workload_java = $(call spark_env,$1) java $(SPARK_JVM_FLAGS) -Xms3g -Xmx3g $2 $(JAVA_FLAGS) \
	-Djava.io.tmpdir=$(WORKLOADS)/tmp -Ddovetail.top=$(CURDIR) \
	$(if $(ACCELERATOR),-Ddovetail.accelerator=$(ACCELERATOR)) \
	-cp '$(WORKLOADS)/classes:$(CURDIR)/$(SPARK_JAR):$(if $(ACCELERATOR),$(TOOLS)/$(ACCELERATOR)/*:)$(call spark_jars,$1)/*:$(WORKLOADS)/lib/*'

# $(call query_check,VERSION,SET,FLAGS)
query_check = $(if $(findstring minio,$(STORES)),scripts/with-minio) \
	env $(call workload_java,$1,-XX:+UseParallelGC $3) io.dovetail.workloads.QueryCheck \
	--set=$2 --data=$(WORKLOAD_DATA)/$2-1 --stores='$(STORES)' --queries='$(QUERIES)'

WORKLOAD_NEEDS := $(SPARK_JAR) $(WORKLOADS)/compiled

demo-spark: $(WORKLOAD_NEEDS) | $(call spark_jars,$(SPARK)) $(WORKLOAD_DATA)/demo
	@$(call workload_java,$(SPARK)) io.dovetail.workloads.Demo --data=$(WORKLOAD_DATA)

BENCH_DATA := $(addprefix $(WORKLOAD_DATA)/,tpch-2-lineitem \
	$(if $(findstring tpch,$(JOBS)),tpch-1) $(if $(findstring tpcds,$(JOBS)),tpcds-1))

# A heap that is touched at the start costs no timed run its page faults, and is the same part of
# every contender's memory. MinIO's data goes on the disk that the other contenders use.
bench-spark: $(WORKLOAD_NEEDS) cloud-store | $(call spark_jars,$(SPARK)) $(BENCH_DATA)
	@$(if $(findstring minio,$(CONTENDERS)), \
		TMPDIR=$(WORKLOADS)/tmp scripts/with-minio) \
		env $(call workload_java,$(SPARK)) io.dovetail.workloads.Benchmark \
		--data=$(WORKLOAD_DATA) --results='$(RESULTS)' --contenders='$(CONTENDERS)' \
		--executors='$(EXECUTORS)' \
		--jobs='$(JOBS)' --queries='$(QUERIES)' --size='$(SIZE)' --warm-up='$(WARM_UP)' \
		--rounds='$(ROUNDS)' --query-rounds='$(QUERY_ROUNDS)' --extra-rounds='$(EXTRA_ROUNDS)' \
		--conf='$(CONF)' --java-flags='-XX:+AlwaysPreTouch $(WORKER_FLAGS)' \
		--dovetail-conf='$(DOVETAIL_CONF)' --other-conf='$(OTHER_CONF)' --other-jars='$(OTHER_JARS)'
	@python3 benches/spark/report.py --last-run '$(RESULTS)'

# The parts of bench-spark, which are stages of `make bench-all`.
bench-spark-repartition:
	@$(MAKE) --no-print-directory bench-spark JOBS=repartition

bench-spark-small:
	@$(MAKE) --no-print-directory bench-spark CONTENDERS='stock cloud' JOBS='tiny micro-batch'

bench-spark-tpch bench-spark-tpcds: bench-spark-%:
	@$(MAKE) --no-print-directory bench-spark CONTENDERS='stock cloud' JOBS=$*

bench-spark-shapes:
	@$(MAKE) --no-print-directory bench-spark CONTENDERS='stock cloud' JOBS='scaling@cloud shapes'

bench-spark-oldest:
	@$(MAKE) --no-print-directory bench-spark SPARK=$(SPARK_OLDEST) JOBS=repartition

bench-report:
	@python3 benches/spark/report.py --chart '$(CHART)' '$(RESULTS)'

test-spark-tpch: test-spark-tpch-$(SPARK_OLDEST) test-spark-tpch-$(SPARK_NEWEST)

$(TPCH_TARGETS): STORES ?= local minio
$(TPCH_TARGETS): test-spark-tpch-%: $(WORKLOAD_NEEDS) | $(call spark_jars,%) $(WORKLOAD_DATA)/tpch-1
	@echo "TPC-H"
	@$(call query_check,$*,tpch)

test-spark-tpcds: STORES ?= local
test-spark-tpch-kills test-spark-tpcds-kills: STORES ?= minio
test-spark-tpcds: $(WORKLOAD_NEEDS) | $(call spark_jars,$(SPARK)) $(WORKLOAD_DATA)/tpcds-1
	@echo "TPC-DS"
	@$(call query_check,$(SPARK),tpcds,$(QUICK_JIT))

test-spark-tpch-kills test-spark-tpcds-kills: test-spark-%-kills: $(WORKLOAD_NEEDS) \
		| $(call spark_jars,$(SPARK)) $(WORKLOAD_DATA)/%-1
	@echo "$*, while executors are killed"
	@$(call query_check,$(SPARK),$*,$(QUICK_JIT) \
		-Dspark.executor.extraJavaOptions='-XX:+UseSerialGC $(QUICK_JIT)') --kill-seed=$(KILL_SEED)

# The properties are those that Spark's own build gives its tests.
test-spark-suites: $(SPARK_JAR) $(SUITES_TARGET)/compiled | $(call spark_jars,$(SUITES_SPARK))
	@echo "Spark $(SUITES_SPARK)'s own suites; its log is $(SUITES_TARGET)/run/spark.log"
	@rm -rf $(SUITES_TARGET)/run && mkdir -p $(SUITES_TARGET)/run/tmp
	@cd $(SUITES_TARGET)/run && $(call spark_env,$(SUITES_SPARK)) SPARK_TESTING=1 \
		JAVA_TOOL_OPTIONS='-XX:+UseSerialGC $(QUICK_JIT)' \
		java $(SPARK_JVM_FLAGS) -ea -Xms2g -Xmx4g -Xss4m $(JAVA_FLAGS) -Djava.io.tmpdir="$$PWD/tmp" \
		-Dspark.testing=true -Dspark.test.home=$(TOOLS)/spark/$(SUITES_SPARK) \
		-Dspark.ui.enabled=false -Dspark.ui.showConsoleProgress=false -Dspark.master.rest.enabled=false \
		-Dspark.unsafe.exceptionOnMemoryLeak=true -Dspark.shuffle.manager=$(SHUFFLE_MANAGER) \
		-cp '$(SUITES_TARGET)/classes:$(CURDIR)/$(SPARK_JAR):$(call spark_jars,$(SUITES_SPARK))/*:$(SUITES_TARGET)/lib/*' \
		io.dovetail.suites.SuiteRunner $(CURDIR)/java/testing/spark-suites/suites.txt '$(value TESTS)' $(SUITES)

test-spark-answers:
	$(TESTING_MVN) -q -pl spark-workloads test

$(WORKLOADS)/compiled: $(shell find $(addprefix java/testing/,spark-workloads/pom.xml \
		spark-workloads/src/main shared) -type f)
	$(TESTING_MVN) -q -pl spark-workloads compile
	@mkdir -p $(WORKLOADS)/tmp && touch $@

$(SUITES_TARGET)/compiled: $(shell find $(addprefix java/testing/spark-suites/,pom.xml src) -type f)
	$(TESTING_MVN) -q -pl spark-suites compile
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
