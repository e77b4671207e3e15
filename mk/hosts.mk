# Clusters of several hosts, and the Spark application that every cluster test submits.

CLUSTER_JOB := target/clusters/shuffle-job.jar

# Built on the oldest Spark, it runs on all.
$(CLUSTER_JOB): $(shell find java/testing/cluster-job/src -type f) | $(call spark_jars,$(SPARK_OLDEST))
	rm -rf $@.classes
	javac --release 17 -proc:none -Xlint:all,-path,-classfile -Werror -d $@.classes \
		-cp '$(call spark_jars,$(SPARK_OLDEST))/*' $^
	jar --create --file $@ -C $@.classes .
