# The DataFusion plans and the Ballista programs. They have a workspace and a build of their own,
# which no default target needs.

.PHONY: ballista test-ballista demo-ballista bench-ballista lint-ballista

BALLISTA_CARGO = cargo $1 --locked --manifest-path integrations/ballista/Cargo.toml --target-dir target/ballista
BALLISTA_OUTPUT := target/ballista/release
BALLISTA_CONTENDERS ?= stock local cloud
BALLISTA_ROUNDS ?= 3
BALLISTA_ENV := DOVETAIL_TEST_TPCH_DATA=$(WORKLOAD_DATA)/tpch-1 \
	DOVETAIL_TEST_TPCH_QUERIES=$(WORKLOADS)/classes/tpch \
	DOVETAIL_TEST_CLOUD_STORE=$(abspath $(or $(CARGO_TARGET_DIR),target))/release/cloud-store
BALLISTA_TPCH := $(WORKLOADS)/compiled | $(WORKLOAD_DATA)/tpch-1

# Ballista's own two programs come from the same build, as the peer.
ballista:
	$(call BALLISTA_CARGO,build) --release --package dovetail-ballista \
		--package dovetail-ballista-testing --package ballista-executor --package ballista-scheduler

test-ballista: ballista $(BALLISTA_TPCH)
	$(BALLISTA_ENV) scripts/with-minio $(call BALLISTA_CARGO,test) --release --workspace -- --show-output $(TESTS)

demo-ballista: ballista $(BALLISTA_TPCH)
	@$(BALLISTA_ENV) $(BALLISTA_OUTPUT)/tpch demo

bench-ballista: ballista cloud-store $(BALLISTA_TPCH)
	@$(BALLISTA_ENV) $(BALLISTA_OUTPUT)/tpch bench $(BALLISTA_ROUNDS) $(BALLISTA_CONTENDERS)

lint-ballista:
	cargo fmt --manifest-path integrations/ballista/Cargo.toml --all --check
	$(call BALLISTA_CARGO,clippy) --workspace --all-targets -- -D warnings
