# Merging: its requests on MinIO, and its benchmarks. docs/cost.md has the figures.

MERGE_ROUNDS ?= 3
MERGE_CASES ?= delayed large local

.PHONY: test-merge-requests bench-merge bench-planner on-minio-merge-requests on-minio-merge-bench

test-all: test-merge-requests
bench: bench-merge bench-planner

test-merge-requests: dist/dovetail-spark.jar
	scripts/with-minio $(MAKE) --no-print-directory on-minio-merge-requests

bench-merge: dist/dovetail-spark.jar
	scripts/with-minio $(MAKE) --no-print-directory on-minio-merge-bench

# The Spark variables are set in later files, so they can be used only in recipes.
on-minio-merge-requests:
	@$(MAKE) --silent $(call spark_jars,$(SPARK_NEWEST))
	@$(call spark_test,$(SPARK_NEWEST),MergeRequests)

on-minio-merge-bench:
	@$(MAKE) --silent $(call spark_jars,$(SPARK_NEWEST))
	@$(call spark_java,$(SPARK_NEWEST)) io.dovetail.spark.MergeBenchmark $(MERGE_ROUNDS) $(MERGE_CASES)

bench-planner:
	cargo run --locked --release --quiet --package planner-bench
