# The PyArrow example, and the benchmarks that run on TPC-H lineitem without an engine.

PYARROW := $(TOOLS)/pyarrow
LINEITEM := $(TOOLS)/data/lineitem-0.1

.PHONY: test-pyarrow bench-arrow bench-codec

test-all: test-pyarrow
bench: bench-arrow bench-codec

$(PYARROW)/installed: examples/python/requirements.txt
	python3 -m venv $(PYARROW)
	$(PYARROW)/bin/pip install --quiet --requirement $<
	touch $@

$(LINEITEM)/lineitem.%: | $(PYARROW)/installed
	rm -rf $@.part
	$(PYARROW)/bin/tpchgen-cli $* --quiet --scale-factor 0.1 --tables lineitem --output-dir $@.part
	mv $@.part/$(@F) $@
	rmdir $@.part

test-pyarrow: native s3-test-server $(PYARROW)/installed $(LINEITEM)/lineitem.parquet
	$(PYARROW)/bin/python -B examples/python/shuffle.py \
		include/dovetail.h $(LIBRARY) $(LINEITEM)/lineitem.parquet
	$(PYARROW)/bin/python -B examples/python/test_boundary.py

# On one core, which the library's own threads must share.
bench-arrow bench-codec: bench-%: $(LINEITEM)/lineitem.tbl
	cargo build --locked --release --package lineitem-bench
	taskset --cpu-list 0 target/release/lineitem-bench $* $<
