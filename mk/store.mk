# The object stores that tests use.

.PHONY: s3-test-server test-minio test-azure

test-all: test-minio test-azure

# Runs the tests that need a server and have this in their names.
STORE_TESTS := cargo test --locked --test suite -- --ignored

# Builds target/debug/examples/s3-test-server.
s3-test-server:
	cargo build --locked --example s3-test-server

test-minio:
	scripts/with-minio $(STORE_TESTS) ::minio --skip over_https
	scripts/with-minio --https $(STORE_TESTS) ::minio

test-azure:
	scripts/with-azurite $(STORE_TESTS) ::azurite --skip over_https
	scripts/with-azurite --https $(STORE_TESTS) ::azurite
