<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.dovetail</groupId>
    <artifactId>dovetail-parent</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>dovetail-trino</artifactId>
  <name>Dovetail for Trino</name>
  <description>A Trino exchange manager that spools to object storage</description>

  <properties>
    <maven.compiler.release>17</maven.compiler.release>
    <!-- Trino's jars mention annotations that they do not ship. -->
    <javac.lint>all,-classfile</javac.lint>
    <!-- The oldest version supported. Spi.java bridges to later ones. -->
    <trino.version>434</trino.version>
  </properties>

  <dependencies>
    <dependency>
      <groupId>io.dovetail</groupId>
      <artifactId>dovetail-core</artifactId>
    </dependency>
    <dependency>
      <groupId>io.trino</groupId>
      <artifactId>trino-spi</artifactId>
      <version>${trino.version}</version>
      <scope>provided</scope>
    </dependency>

    <!-- What the engine adds around a plugin: its JSON codec and its metric classes. -->
    <dependency>
      <groupId>com.fasterxml.jackson.core</groupId>
      <artifactId>jackson-databind</artifactId>
      <version>2.15.3</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>io.trino</groupId>
      <artifactId>trino-plugin-toolkit</artifactId>
      <version>${trino.version}</version>
      <scope>test</scope>
      <exclusions>
        <exclusion>
          <groupId>*</groupId>
          <artifactId>*</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
  </dependencies>

  <build>
    <resources>
      <resource>
        <directory>src/main/resources</directory>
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
        <artifactId>maven-dependency-plugin</artifactId>
        <executions>
          <execution>
            <id>copy-a-version-that-cannot-work</id>
            <phase>process-test-resources</phase>
            <goals>
              <goal>copy</goal>
            </goals>
            <configuration>
              <skip>${maven.test.skip}</skip>
              <artifactItems>
                <artifactItem>
                  <groupId>io.trino</groupId>
                  <artifactId>trino-spi</artifactId>
                  <version>400</version>
                </artifactItem>
              </artifactItems>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <configuration>
          <!-- A heap of fixed size lets a test watch the memory outside it. -->
          <argLine>
            -Xms768m -Xmx768m -XX:+AlwaysPreTouch -XX:+UseSerialGC -XX:TieredStopAtLevel=1
            -Djdk.attach.allowAttachSelf=true
          </argLine>
          <!-- A process for each class, so that one's freed memory cannot hide another's use. -->
          <reuseForks>false</reuseForks>
          <systemPropertyVariables>
            <dovetail.top>${dovetail.top}</dovetail.top>
            <junit.jupiter.execution.timeout.default>5m</junit.jupiter.execution.timeout.default>
          </systemPropertyVariables>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
