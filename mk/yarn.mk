# Spark on YARN and HDFS, with and without Kerberos.

.PHONY: test-yarn

HADOOP_VERSION := 3.4.2
HADOOP_JARS := $(TOOLS)/hadoop/$(HADOOP_VERSION)
KDC := $(TOOLS)/kerberos/sbin/krb5kdc

$(HADOOP_JARS):
	@echo "Downloading Hadoop $(HADOOP_VERSION)"
	mvn -B -q -f tests/clusters/yarn/pom.xml \
		org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies \
		-DincludeScope=runtime -Dhadoop.version=$(HADOOP_VERSION) -DoutputDirectory=$@.part
	mv $@.part $@

$(KDC):
	$(CONDA_CREATE) $(TOOLS)/kerberos krb5=1.22.2

test-yarn: $(addprefix test-yarn-,plain kerberos renewal memory)

# Each has a cluster of its own. YARN_TESTS chooses tests by a part of their names.
test-yarn-%: $(SPARK_JAR) target/clusters/shuffle-job.jar \
		| $(HADOOP_JARS) $(KDC) $(call pyspark,$(SPARK_OLDEST)) $(call pyspark,$(SPARK_NEWEST))
	HADOOP_JARS=$(HADOOP_JARS) DOVETAIL_COMMAND=$(abspath $(CARGO_OUTPUT))/dovetail \
	SPARK_OLDEST=$(SPARK_OLDEST) SPARK_NEWEST=$(SPARK_NEWEST) \
		tests/clusters/isolate python3 -W ignore::ResourceWarning -m unittest discover -v \
		--start-directory tests/clusters/yarn --pattern test_$*.py $(addprefix -k ,$(YARN_TESTS))
