<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.dovetail</groupId>
    <artifactId>dovetail-testing</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>dovetail-store-servers</artifactId>
  <packaging>pom</packaging>
  <name>HDFS and Alluxio for tests</name>
  <description>Each profile lists one server's jars, for scripts/install-java-server.</description>

  <profiles>
    <profile>
      <id>hdfs</id>
      <properties>
        <hadoop.version>3.4.2</hadoop.version>
      </properties>
      <dependencies>
        <dependency>
          <groupId>org.apache.hadoop</groupId>
          <artifactId>hadoop-client-api</artifactId>
          <version>${hadoop.version}</version>
        </dependency>
        <dependency>
          <groupId>org.apache.hadoop</groupId>
          <artifactId>hadoop-client-runtime</artifactId>
          <version>${hadoop.version}</version>
        </dependency>
        <dependency>
          <groupId>org.apache.hadoop</groupId>
          <artifactId>hadoop-client-minicluster</artifactId>
          <version>${hadoop.version}</version>
        </dependency>
        <!-- The mini cluster needs these two, and does not say so. -->
        <dependency>
          <groupId>junit</groupId>
          <artifactId>junit</artifactId>
          <version>4.13.2</version>
        </dependency>
        <dependency>
          <groupId>org.mockito</groupId>
          <artifactId>mockito-core</artifactId>
          <version>4.11.0</version>
        </dependency>
        <dependency>
          <groupId>org.slf4j</groupId>
          <artifactId>slf4j-simple</artifactId>
          <version>1.7.36</version>
        </dependency>
      </dependencies>
    </profile>

    <profile>
      <id>alluxio</id>
      <properties>
        <alluxio.version>2.9.4</alluxio.version>
      </properties>
      <!-- Alluxio's own build picks these versions. Maven would mix several. -->
      <dependencyManagement>
        <dependencies>
          <dependency>
            <groupId>io.netty</groupId>
            <artifactId>netty-bom</artifactId>
            <version>4.1.87.Final</version>
            <type>pom</type>
            <scope>import</scope>
          </dependency>
          <dependency>
            <groupId>org.slf4j</groupId>
            <artifactId>slf4j-reload4j</artifactId>
            <version>1.7.34</version>
            <scope>provided</scope>
          </dependency>
        </dependencies>
      </dependencyManagement>
      <dependencies>
        <dependency>
          <groupId>org.alluxio</groupId>
          <artifactId>alluxio-core-server-master</artifactId>
          <version>${alluxio.version}</version>
        </dependency>
        <dependency>
          <groupId>org.alluxio</groupId>
          <artifactId>alluxio-core-server-worker</artifactId>
          <version>${alluxio.version}</version>
        </dependency>
        <dependency>
          <groupId>org.alluxio</groupId>
          <artifactId>alluxio-core-server-proxy</artifactId>
          <version>${alluxio.version}</version>
        </dependency>
        <dependency>
          <groupId>org.alluxio</groupId>
          <artifactId>alluxio-underfs-local</artifactId>
          <version>${alluxio.version}</version>
        </dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
