<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.dovetail</groupId>
    <artifactId>dovetail-parent</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>dovetail-core</artifactId>
  <name>Dovetail for Java</name>
  <description>Dovetail's Java API, with the native library</description>

  <!-- Only tests and the example use Arrow Java. The jar has no dependencies. -->
  <dependencies>
    <dependency>
      <groupId>org.apache.arrow</groupId>
      <artifactId>arrow-c-data</artifactId>
      <version>${arrow.version}</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.apache.arrow</groupId>
      <artifactId>arrow-memory-unsafe</artifactId>
      <version>${arrow.version}</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <properties>
    <arrow.version>20.0.0</arrow.version>
  </properties>

  <build>
    <resources>
      <resource>
        <directory>${native.source}</directory>
        <includes>
          <include>**/libdovetail.so</include>
        </includes>
        <targetPath>${native.target}</targetPath>
      </resource>
      <resource>
        <directory>${dovetail.top}</directory>
        <includes>
          <include>LICENSE</include>
          <include>THIRD-PARTY.txt</include>
        </includes>
        <targetPath>META-INF</targetPath>
      </resource>
    </resources>
    <plugins>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <configuration>
          <compilerArgs combine.children="append">
            <arg>-Xdoclint:all,-missing</arg>
          </compilerArgs>
        </configuration>
        <executions>
          <execution>
            <id>default-testCompile</id>
            <configuration>
              <!-- Arrow's jars name annotations that Java 8 lacks, or that Maven does not fetch. -->
              <compilerArgs combine.self="override">
                <arg>-Xlint:${javac.lint},-classfile</arg>
                <arg>-Werror</arg>
              </compilerArgs>
              <compileSourceRoots>
                <root>${project.basedir}/src/test/java</root>
                <root>${test.helpers}</root>
                <root>${dovetail.top}/examples/java</root>
              </compileSourceRoots>
              <!-- Of the helpers, only these are written in Java 8. -->
              <testIncludes>
                <include>*.java</include>
                <include>io/dovetail/*.java</include>
                <include>io/dovetail/testing/Await.java</include>
                <include>io/dovetail/testing/FileTree.java</include>
                <include>io/dovetail/testing/S3Server.java</include>
              </testIncludes>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <configuration>
          <!-- A heap of fixed size lets a test watch the memory outside it. -->
          <argLine>--add-opens=java.base/java.nio=ALL-UNNAMED -Xcheck:jni -Xms256m -Xmx256m -XX:+AlwaysPreTouch -XX:+UseSerialGC -XX:TieredStopAtLevel=1</argLine>
          <systemPropertyVariables>
            <dovetail.top>${dovetail.top}</dovetail.top>
            <junit.jupiter.execution.timeout.default>5m</junit.jupiter.execution.timeout.default>
          </systemPropertyVariables>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
