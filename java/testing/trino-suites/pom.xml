<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.dovetail</groupId>
    <artifactId>dovetail-testing</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>dovetail-trino-suites</artifactId>
  <name>Trino's own suites on Dovetail</name>
  <description>Loads dist/trino/dovetail into the newest Trino. See mk/trino.mk.</description>

  <properties>
    <maven.compiler.release>25</maven.compiler.release>
    <!-- Trino's jars mention annotations that they do not ship. -->
    <javac.lint>all,-classfile,-path</javac.lint>
    <trino.version>483</trino.version>
  </properties>

  <dependencyManagement>
    <dependencies>
      <dependency>
        <groupId>io.trino</groupId>
        <artifactId>trino-root</artifactId>
        <version>${trino.version}</version>
        <type>pom</type>
        <scope>import</scope>
      </dependency>
    </dependencies>
  </dependencyManagement>

  <dependencies>
    <dependency>
      <groupId>io.trino</groupId>
      <artifactId>trino-spi</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>io.trino</groupId>
      <artifactId>trino-testing</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>io.trino</groupId>
      <artifactId>trino-tpch</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <!-- The version that Trino's suites are built with. -->
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter</artifactId>
      <version>6.1.2</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <executions>
          <execution>
            <id>default-testCompile</id>
            <configuration>
              <compileSourceRoots>
                <root>${project.basedir}/src/test/java</root>
                <root>${test.helpers}</root>
              </compileSourceRoots>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <configuration>
          <argLine>
            -Xms3g -Xmx6g -XX:+UseParallelGC -XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=512m
            --add-modules=jdk.incubator.vector --enable-native-access=ALL-UNNAMED
            --sun-misc-unsafe-memory-access=allow -Duser.timezone=America/Bahia_Banderas
          </argLine>
          <redirectTestOutputToFile>true</redirectTestOutputToFile>
          <!-- The tests with timeouts come late, when the JVM is warm. -->
          <runOrder>alphabetical</runOrder>
          <systemPropertyVariables>
            <dovetail.top>${dovetail.top}</dovetail.top>
            <!-- Small queries mostly wait for the scheduler, so several run at once. -->
            <junit.jupiter.execution.parallel.enabled>true</junit.jupiter.execution.parallel.enabled>
            <junit.jupiter.execution.parallel.mode.default>concurrent</junit.jupiter.execution.parallel.mode.default>
            <junit.jupiter.execution.parallel.mode.classes.default>same_thread</junit.jupiter.execution.parallel.mode.classes.default>
            <junit.jupiter.execution.parallel.config.strategy>fixed</junit.jupiter.execution.parallel.config.strategy>
            <junit.jupiter.execution.parallel.config.fixed.parallelism>4</junit.jupiter.execution.parallel.config.fixed.parallelism>
            <junit.jupiter.execution.parallel.config.fixed.max-pool-size>4</junit.jupiter.execution.parallel.config.fixed.max-pool-size>
          </systemPropertyVariables>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
