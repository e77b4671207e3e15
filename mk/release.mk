# Everything that a release holds, in dist/release, and its tests. docs/install.md describes them.

RELEASE := dist/release
RELEASE_NAME := dovetail-$(CRATE_VERSION)
RELEASE_STAGE := target/release-stage
RELEASE_MAVEN := $(RELEASE)/maven/io/dovetail
release_tar = tar --create --gzip --sort=name --owner=0 --group=0 --numeric-owner \
	--directory $(RELEASE_STAGE) --file

.PHONY: release release-clean release-crate release-java test-release licenses lint-licenses

lint: lint-licenses
ifeq ($(shell uname -m),x86_64)
test-all: test-release
endif

release: lint-licenses release-clean release-crate $(ARCHITECTURES:%=release-c-%) release-java
	cd $(RELEASE) && sha256sum *.crate *.jar *.tar.gz > SHA256SUMS

release-clean:
	rm -rf $(RELEASE) $(RELEASE_STAGE) java/*/target/release
	mkdir -p $(RELEASE)

# test-release builds the package, which is all that verifying would do.
release-crate:
	cargo package --locked --no-verify $(PACKAGE_FLAGS) --quiet --package dovetail
	cp target/package/$(RELEASE_NAME).crate $(RELEASE)

release-c-%: prefix = $(RELEASE_STAGE)/$(RELEASE_NAME)-linux-$*
release-c-%: cross-%
	$(call install_c,$(prefix),$(call cross_library,$*),$(call cross_output,$*)/libdovetail.a)
	install -D -m 755 -t $(prefix)/bin $(call cross_output,$*)/dovetail
	install -D -m 644 -t $(prefix)/examples examples/c/shuffle.c
	$(call cross_tool,$*)strip --strip-debug $(prefix)/bin/dovetail $(prefix)/lib/libdovetail.a
	$(release_tar) $(RELEASE)/$(notdir $(prefix)).tar.gz $(notdir $(prefix))

release-java: $(ARCHITECTURES:%=cross-%)
	$(MVN) -P release deploy -Dmaven.test.skip=true \
		'-DaltDeploymentRepository=release::file://$(CURDIR)/$(RELEASE)/maven'
	cp $(RELEASE_MAVEN)/dovetail-spark/*/dovetail-spark-$(CRATE_VERSION).jar $(RELEASE)/dovetail-spark.jar
	install -D -m 644 -t $(RELEASE_STAGE)/dovetail LICENSE THIRD-PARTY.txt \
		$(foreach module,core trino,$(RELEASE_MAVEN)/dovetail-$(module)/*/*-$(CRATE_VERSION).jar)
	$(release_tar) $(RELEASE)/dovetail-trino-$(CRATE_VERSION).tar.gz dovetail

# RELEASE_TESTS narrows them, as in RELEASE_TESTS='-k test_spark'.
test-release: PACKAGE_FLAGS := --allow-dirty
test-release: release test-neon s3-test-server java-core
	DOVETAIL_VERSION=$(CRATE_VERSION) SPARK_OLDEST=$(SPARK_OLDEST) SPARK_NEWEST=$(SPARK_NEWEST) \
		python3 -B -m unittest discover --verbose --start-directory tests/release $(RELEASE_TESTS)

# Run it after changing Cargo.lock.
licenses:
	python3 scripts/third_party.py > THIRD-PARTY.txt.part
	mv THIRD-PARTY.txt.part THIRD-PARTY.txt

lint-licenses:
	python3 scripts/third_party.py | diff THIRD-PARTY.txt - \
		|| { echo "THIRD-PARTY.txt is out of date: run 'make licenses'"; exit 1; }
