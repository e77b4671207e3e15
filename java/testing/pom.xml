<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.dovetail</groupId>
    <artifactId>dovetail-parent</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>dovetail-testing</artifactId>
  <packaging>pom</packaging>
  <name>What tests and measures Dovetail</name>
  <description>None of these modules is released.</description>

  <!-- The folder `shared` is no module: each module that uses its helpers compiles them. -->
  <modules>
    <module>spark-suites</module>
    <module>spark-workloads</module>
    <module>store-servers</module>
    <module>trino-server-tests</module>
    <module>trino-suites</module>
  </modules>

  <properties>
    <maven.compiler.release>17</maven.compiler.release>
    <dovetail.top>${project.basedir}/../../..</dovetail.top>
  </properties>
</project>
