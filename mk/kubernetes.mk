# Spark on a Kubernetes cluster that the test makes.

.PHONY: test-kubernetes

KUBERNETES_VERSION := 1.34.3

# Parts of the names of the tests to run, if not all.
KUBERNETES_TESTS ?=

$(TOOLS)/kubernetes/bin/kubelet:
	$(CONDA_CREATE) $(TOOLS)/kubernetes etcd=3.4.16 cni-plugins=1.3.0 \
		$(foreach part,server node client,kubernetes-$(part)=$(KUBERNETES_VERSION))

# Unpacked and not installed, which would start a service.
$(TOOLS)/container-runtime:
	rm -rf $@.part
	mkdir -p $@.part
	cd $@.part && apt-get download -qq containerd runc tini
	for package in $@.part/*.deb; do dpkg --extract $$package $@.part; rm $$package; done
	mv $@.part $@

# PySpark's package is a whole Spark, with spark-submit and the Kubernetes client.
test-kubernetes: $(SPARK_JAR) target/clusters/shuffle-job.jar | $(call pyspark,$(SPARK)) \
		$(TOOLS)/kubernetes/bin/kubelet $(TOOLS)/container-runtime
	scripts/install-minio
	rm -rf target/clusters/kubernetes
	SPARK_HOME=$$(echo $(TOOLS)/pyspark/$(SPARK)/lib/*/site-packages/pyspark) \
		tests/clusters/kubernetes/with-cgroups tests/clusters/isolate python3 -m unittest discover \
		--verbose --start-directory tests/clusters/kubernetes $(addprefix -k ,$(KUBERNETES_TESTS))
