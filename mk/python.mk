# The wheel, and its tests in virtual environments.

.PHONY: dist-python wheel-data install-wheel test-python test-python-oldest test-wheel \
	test-wheel-from-git test-interop

WHEEL_DATA := target/wheel.data
MATURIN := $(TOOLS)/maturin/bin/maturin
WHEEL := dist/python/dovetail_shuffle-$(CRATE_VERSION)-cp39-abi3-linux_$(shell uname -m).whl
PYTHON_TESTS := $(TOOLS)/python-tests
PYTHON_REQUIREMENTS := $(CURDIR)/integrations/python/tests/requirements.txt
PIP_INSTALL := -m pip install --quiet --disable-pip-version-check --no-compile
PYTEST := -B -m pytest --quiet -p no:cacheprovider $(CURDIR)/integrations/python/tests

wheel-data: $(SPARK_JAR) dist-cli
	install -D -m 644 -t $(WHEEL_DATA)/platlib/dovetail $(SPARK_JAR)
	install -D -m 755 -t $(WHEEL_DATA)/scripts dist/bin/dovetail

# Like the rest of dist/, it is for this machine's glibc or a later one.
dist-python: wheel-data | $(MATURIN)
	MATURIN_NO_MISSING_BUILD_BACKEND_WARNING=1 $(MATURIN) build --quiet --profile $(PROFILE) --compatibility linux --auditwheel skip \
		$(if $(filter dev,$(PROFILE)),--compression-level 1) --out $(dir $(WHEEL))

$(MATURIN):
	python3 -m venv $(TOOLS)/maturin
	$(TOOLS)/maturin/bin/python $(PIP_INSTALL) $(shell grep -o 'maturin==[0-9.]*' pyproject.toml)

$(PYTHON_TESTS)/installed: $(PYTHON_REQUIREMENTS)
	python3 -m venv $(@D)
	$(@D)/bin/python $(PIP_INSTALL) --requirement $<
	touch $@

install-wheel: dist-python $(PYTHON_TESTS)/installed
	$(PYTHON_TESTS)/bin/python $(PIP_INSTALL) --force-reinstall $(WHEEL)

test-python: install-wheel
	$(PYTHON_TESTS)/bin/python $(PYTEST) -m 'not long'

test-interop: target/c/interop-peer java-core install-wheel
	cargo build --locked --example interop-peer
	tests/interop/run $(PYTHON_TESTS)/bin/python

# $(call in_new_environment,PYTHON,WHAT TO INSTALL,PYTEST'S ARGUMENTS), outside the checkout.
in_new_environment = folder=$$(mktemp -d); trap 'rm -rf "$$folder"' EXIT; cd "$$folder"; \
	$1 -m venv venv; venv/bin/python $(PIP_INSTALL) $2; venv/bin/python $(PYTEST) $3

test-wheel: dist-python
	$(call in_new_environment,python3,$(CURDIR)/$(WHEEL) pyspark==$(SPARK_NEWEST) -r $(PYTHON_REQUIREMENTS))

# Of the last commit. It builds everything again, unless CARGO_TARGET_DIR names an earlier build.
test-wheel-from-git:
	$(call in_new_environment,python3,git+file://$(CURDIR) pyspark==$(SPARK_NEWEST) -r $(PYTHON_REQUIREMENTS))

# With the oldest Spark, and the newest libraries that still run on that Python.
test-python-oldest: dist-python | $(TOOLS)/python-3.9
	$(call in_new_environment,$(TOOLS)/python-3.9/bin/python, \
		$(CURDIR)/$(WHEEL) pyspark==$(SPARK_OLDEST) duckdb numpy pandas polars pyarrow pytest,-k 'not dask and not stubs')

$(TOOLS)/python-3.9:
	$(CONDA_CREATE) $@ python=3.9
