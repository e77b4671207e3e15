# Bad networks, expiring credentials and mounted file systems.

.PHONY: test-patience test-checksums test-fuse bench-stalls

test-all: test-patience test-checksums test-fuse
bench: bench-stalls

# The long versions of tests that mostly wait.
test-patience:
	cargo test --locked --test suite ::at_length_ -- --ignored

# Over plain HTTP, where a relay can flip a bit.
test-checksums:
	scripts/with-minio cargo test --locked --test suite stores::uploads -- --ignored

test-fuse:
	scripts/with-fuse cargo test --locked --test suite stores::conformance::folder

bench-stalls:
	cargo bench --locked --profile $(PROFILE) --bench stalls
