package io.dovetail.spark;

import io.dovetail.testing.Proxy;
import java.io.IOException;
import java.net.URI;
import java.util.Objects;
import java.util.stream.Stream;

/** The server that scripts/with-minio started, behind a proxy that counts and delays requests. */
final class ProxiedMinio implements AutoCloseable {
  final Proxy proxy = new Proxy(URI.create(env("ENDPOINT")).getPort());

  ProxiedMinio() throws IOException {}

  /** For {@link TestSpark}. */
  String[] settings(String... more) {
    Stream<String> settings =
        Stream.of(
            "spark.sql.adaptive.enabled=false",
            ".root=s3://" + env("BUCKET") + "/spark",
            ".s3.endpoint=http://127.0.0.1:" + proxy.port(),
            ".s3.region=us-east-1",
            ".s3.access-key=" + env("ACCESS_KEY"),
            ".s3.secret-key=" + env("SECRET_KEY"));
    return Stream.concat(settings, Stream.of(more)).toArray(String[]::new);
  }

  private static String env(String name) {
    return Objects.requireNonNull(
        System.getenv("DOVETAIL_TEST_S3_" + name), "run under scripts/with-minio");
  }

  @Override
  public void close() throws IOException {
    proxy.close();
  }
}
