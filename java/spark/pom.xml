<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.dovetail</groupId>
    <artifactId>dovetail-parent</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>dovetail-spark</artifactId>
  <name>Dovetail for Spark</name>
  <description>A Spark shuffle manager that keeps shuffle data on object storage</description>

  <properties>
    <!-- Spark's jars name files and annotations that Maven does not fetch. -->
    <javac.lint>all,-options,-path,-classfile</javac.lint>
    <maven.compiler.testRelease>17</maven.compiler.testRelease>
  </properties>

  <dependencies>
    <!-- Optional because this jar contains it, so users must not fetch it again. -->
    <dependency>
      <groupId>io.dovetail</groupId>
      <artifactId>dovetail-core</artifactId>
      <optional>true</optional>
    </dependency>
    <!-- The oldest Spark served. The package compat bridges what later ones changed. -->
    <dependency>
      <groupId>org.apache.spark</groupId>
      <artifactId>spark-sql_2.12</artifactId>
      <version>3.5.10</version>
      <scope>provided</scope>
    </dependency>
    <!-- Spark 4's servlet API. Under its usual name it would displace the one that 3.5 brings. -->
    <dependency>
      <groupId>org.eclipse.jetty.toolchain</groupId>
      <artifactId>jetty-jakarta-servlet-api</artifactId>
      <version>5.0.2</version>
      <scope>provided</scope>
    </dependency>
    <!-- mk/spark.mk runs the *IT classes with it, against the finished jar, on each Spark. -->
    <dependency>
      <groupId>org.junit.platform</groupId>
      <artifactId>junit-platform-console</artifactId>
      <version>1.13.4</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <finalName>dovetail-spark</finalName>
    <pluginManagement>
      <plugins>
        <plugin>
          <artifactId>maven-javadoc-plugin</artifactId>
          <configuration>
            <!-- It must resolve the classes of src/stubs, and document none of them. -->
            <sourcepath>${project.basedir}/src/main/java:${project.basedir}/src/stubs/java</sourcepath>
            <excludePackageNames>org.*</excludePackageNames>
          </configuration>
        </plugin>
      </plugins>
    </pluginManagement>
    <plugins>
      <plugin>
        <artifactId>maven-jar-plugin</artifactId>
        <configuration>
          <!-- The last build's jar has the last build's core in it. -->
          <forceCreation>true</forceCreation>
          <!-- The classes of src/stubs. -->
          <excludes>
            <exclude>org/**</exclude>
          </excludes>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <executions>
          <execution>
            <id>default-compile</id>
            <configuration>
              <compileSourceRoots>
                <root>${project.basedir}/src/main/java</root>
                <root>${project.basedir}/src/stubs/java</root>
              </compileSourceRoots>
            </configuration>
          </execution>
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
        <artifactId>maven-shade-plugin</artifactId>
        <executions>
          <execution>
            <goals>
              <goal>shade</goal>
            </goals>
            <configuration>
              <createDependencyReducedPom>false</createDependencyReducedPom>
              <filters>
                <filter>
                  <artifact>io.dovetail:dovetail-core</artifact>
                  <excludes>
                    <exclude>META-INF/MANIFEST.MF</exclude>
                  </excludes>
                </filter>
              </filters>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <executions>
          <execution>
            <phase>package</phase>
            <goals>
              <goal>copy-dependencies</goal>
            </goals>
            <configuration>
              <includeGroupIds>org.junit,org.opentest4j,org.apiguardian</includeGroupIds>
              <outputDirectory>${project.build.directory}/junit</outputDirectory>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
