# The Spark plugin: its jar, and its tests on real Spark.

SPARK_JAR := dist/dovetail-spark.jar
SPARK_SOURCES := java/pom.xml java/core/pom.xml java/spark/pom.xml \
	$(shell find java/core/src/main java/spark/src -type f)

dist: $(SPARK_JAR)

# Cargo decides whether the library is out of date, and its file's time whether the jar is.
target/release/libdovetail.so: native ;

$(SPARK_JAR): target/release/libdovetail.so $(SPARK_SOURCES)
	@echo "Building $@"
	$(MVN) -pl spark -am package -DskipTests
	mkdir -p dist
	cp java/spark/target/dovetail-spark.jar $@.part
	mv $@.part $@
