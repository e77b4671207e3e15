# Tracing from C. Spark's and Trino's tests of it are with their others, and run the same command.

.PHONY: trace-command test-trace-c

test: test-trace-c
test-trino-server: trace-command

# Builds target/debug/dovetail. With an example beside it, it shares the dependencies that tests built.
trace-command:
	cargo build --locked --bin dovetail --example s3-test-server

test-trace-c: target/c/test-trace trace-command s3-test-server
	tests/c/replay target/c/test-trace
