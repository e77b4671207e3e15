<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <groupId>io.dovetail</groupId>
  <artifactId>dovetail-parent</artifactId>
  <version>0.1.0</version>
  <packaging>pom</packaging>
  <name>Dovetail</name>
  <description>Shuffle on object storage, with no shuffle servers</description>

  <licenses>
    <license>
      <name>Apache-2.0</name>
      <url>https://www.apache.org/licenses/LICENSE-2.0.txt</url>
    </license>
  </licenses>

  <modules>
    <module>core</module>
    <module>spark</module>
    <module>trino</module>
  </modules>

  <properties>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <!-- Spark 3.5 still runs on Java 8. -->
    <maven.compiler.release>8</maven.compiler.release>
    <!-- Newer compilers call release 8 obsolete, under "options". -->
    <javac.lint>all,-options</javac.lint>
    <!-- The repository's top folder, as seen from a module. -->
    <dovetail.top>${project.basedir}/../..</dovetail.top>
    <test.helpers>${dovetail.top}/java/testing/shared</test.helpers>
    <!-- Where the native library is built, and where the jar keeps it. -->
    <native.source>${dovetail.top}/target/native</native.source>
    <native.target>io/dovetail/linux-${os.arch}</native.target>
  </properties>

  <dependencyManagement>
    <dependencies>
      <dependency>
        <groupId>io.dovetail</groupId>
        <artifactId>dovetail-core</artifactId>
        <version>${project.version}</version>
      </dependency>
    </dependencies>
  </dependencyManagement>

  <dependencies>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter</artifactId>
      <version>5.13.4</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <pluginManagement>
      <plugins>
        <plugin>
          <artifactId>maven-resources-plugin</artifactId>
          <version>3.3.1</version>
        </plugin>
        <plugin>
          <artifactId>maven-compiler-plugin</artifactId>
          <version>3.14.0</version>
          <configuration>
            <showWarnings>true</showWarnings>
            <proc>none</proc>
            <compilerArgs>
              <arg>-Xlint:${javac.lint}</arg>
              <arg>-Werror</arg>
            </compilerArgs>
          </configuration>
        </plugin>
        <plugin>
          <artifactId>maven-surefire-plugin</artifactId>
          <version>3.5.3</version>
        </plugin>
        <plugin>
          <artifactId>maven-jar-plugin</artifactId>
          <version>3.4.2</version>
        </plugin>
        <plugin>
          <artifactId>maven-shade-plugin</artifactId>
          <version>3.6.0</version>
        </plugin>
        <plugin>
          <artifactId>maven-dependency-plugin</artifactId>
          <version>3.8.1</version>
        </plugin>
      </plugins>
    </pluginManagement>
    <plugins>
      <plugin>
        <groupId>com.diffplug.spotless</groupId>
        <artifactId>spotless-maven-plugin</artifactId>
        <version>2.46.1</version>
        <configuration>
          <java>
            <includes>
              <include>src/**/*.java</include>
              <include>testing/*/src/**/*.java</include>
              <include>testing/shared/**/*.java</include>
              <include>examples/*.java</include>
            </includes>
            <googleJavaFormat>
              <!-- The last version that runs on JDK 17. -->
              <version>1.28.0</version>
            </googleJavaFormat>
          </java>
        </configuration>
      </plugin>
    </plugins>
  </build>

  <profiles>
    <!-- Jars with both processors' libraries, sources and Javadoc: see mk/release.mk. -->
    <profile>
      <id>release</id>
      <properties>
        <native.source>${dovetail.top}/target/cross/native</native.source>
        <native.target>io/dovetail</native.target>
      </properties>
      <build>
        <directory>${project.basedir}/target/release</directory>
        <plugins>
          <plugin>
            <artifactId>maven-source-plugin</artifactId>
            <version>3.3.1</version>
            <configuration>
              <excludes>
                <exclude>**/libdovetail.so</exclude>
              </excludes>
            </configuration>
            <executions>
              <execution>
                <goals>
                  <goal>jar-no-fork</goal>
                </goals>
              </execution>
            </executions>
          </plugin>
          <plugin>
            <artifactId>maven-javadoc-plugin</artifactId>
            <version>3.11.2</version>
            <configuration>
              <doclint>all,-missing</doclint>
              <!-- Links to other projects' pages would be fetched while building. -->
              <detectOfflineLinks>false</detectOfflineLinks>
              <notimestamp>true</notimestamp>
            </configuration>
            <executions>
              <execution>
                <goals>
                  <goal>jar</goal>
                </goals>
              </execution>
            </executions>
          </plugin>
          <plugin>
            <artifactId>maven-install-plugin</artifactId>
            <version>3.1.4</version>
            <configuration>
              <skip>true</skip>
            </configuration>
          </plugin>
          <plugin>
            <artifactId>maven-deploy-plugin</artifactId>
            <version>3.1.4</version>
          </plugin>
        </plugins>
      </build>
    </profile>
  </profiles>
</project>
