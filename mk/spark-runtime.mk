# Installs Spark from Maven Central. Depend on $(TOOLS)/spark/VERSION/jars, for any VERSION.
# Its parent folder serves as SPARK_HOME, which `local-cluster` needs to start executors.

SPARK_OLDEST := 3.5.10
SPARK_NEWEST := 4.3.0
SPARK_VERSIONS := $(SPARK_OLDEST) 4.0.5 4.1.4 4.2.1 $(SPARK_NEWEST)

# What spark-submit would pass to the JVM.
SPARK_JVM_FLAGS := -XX:+IgnoreUnrecognizedVMOptions \
	$(foreach package,java.lang java.lang.invoke java.lang.reflect java.io java.net java.nio \
		java.util java.util.concurrent java.util.concurrent.atomic jdk.internal.ref sun.nio.ch \
		sun.nio.cs sun.security.action sun.util.calendar,--add-opens=java.base/$(package)=ALL-UNNAMED) \
	-Djdk.reflect.useDirectMethodHandle=false -Dio.netty.tryReflectionSetAccessible=true

# Each takes a Spark version: $(call spark_env,4.3.0) java -cp '$(call spark_jars,4.3.0)/*' ...
spark_scala = $(if $(filter 3.%,$1),2.12,2.13)
spark_jars = $(TOOLS)/spark/$1/jars
spark_env = SPARK_HOME=$(TOOLS)/spark/$1 SPARK_SCALA_VERSION=$(call spark_scala,$1) \
	SPARK_LOCAL_IP=127.0.0.1 SPARK_LOCAL_HOSTNAME=127.0.0.1

.PRECIOUS: $(TOOLS)/spark/%/jars
$(TOOLS)/spark/%/jars:
	@echo "Downloading Spark $*"
	mvn -B -q -f java/spark/runtime/pom.xml dependency:copy-dependencies -DincludeScope=runtime \
		-Dspark.version=$* -Dscala.version=$(call spark_scala,$*) -DoutputDirectory=$@.part
	mv $@.part $@
