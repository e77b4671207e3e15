# The S3 servers that tests use.

.PHONY: s3-test-server test-minio

test-all: test-minio

# Builds target/debug/examples/s3-test-server.
s3-test-server:
	cargo build --locked --example s3-test-server

test-minio:
	scripts/with-minio cargo test --locked --test suite stores::conformance -- --ignored
	scripts/with-minio --https cargo test --locked --test suite stores::conformance -- --ignored
