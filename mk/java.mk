# The Java API: its tests, and the checks that all Java modules share.

.PHONY: dist-java java-core test-java lint-java

dist: dist-java
test: test-java
lint: lint-java

dist-java: native
	$(MVN) -pl core package -Dmaven.test.skip
	install -D -m 644 java/core/target/dovetail-core-$(CRATE_VERSION).jar dist/lib/dovetail-core.jar

java-core: native
	$(MVN) -pl core test-compile

# -Xcheck:jni only prints its warnings, straight to the process's output.
test-java: native s3-test-server
	rm -rf java/core/target/surefire-reports
	$(MVN) -pl core test
	! grep -rE 'WARNING( in native method|: JNI)' java/core/target/surefire-reports

lint-java:
	$(MVN) spotless:check
