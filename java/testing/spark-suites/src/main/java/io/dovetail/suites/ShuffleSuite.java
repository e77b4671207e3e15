package io.dovetail.suites;

/** Spark's abstract suite, which ignores system properties unless they are copied into it. */
public final class ShuffleSuite extends org.apache.spark.ShuffleSuite {
  private static final long serialVersionUID = 1L;

  @Override
  public void beforeAll() {
    super.beforeAll();
    for (String name : System.getProperties().stringPropertyNames()) {
      if (name.startsWith("spark.")) {
        conf().set(name, System.getProperty(name));
      }
    }
  }
}
