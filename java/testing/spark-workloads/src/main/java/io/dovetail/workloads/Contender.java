package io.dovetail.workloads;

import java.util.Arrays;
import java.util.List;

/** A shuffle together with the place where it stores its data. */
enum Contender {
  STOCK("stock", Engine.STOCK),
  CLOUD("cloud", Engine.DOVETAIL),
  NO_CACHE("no-cache", Engine.DOVETAIL),
  LOCAL("local", Engine.DOVETAIL),
  MINIO("minio", Engine.DOVETAIL),
  /** Stock Spark without the accelerator that the others have. */
  PLAIN("plain", Engine.PLAIN),
  /** Spark's defaults, and whatever settings and jars the user adds. */
  OTHER("other", Engine.STOCK);

  private final String label;
  private final Engine engine;

  Contender(String label, Engine engine) {
    this.label = label;
    this.engine = engine;
  }

  static Contender named(String label) {
    List<String> labels = Arrays.stream(values()).map(Contender::label).toList();
    if (!labels.contains(label)) {
      throw new IllegalArgumentException("'" + label + "' is none of the contenders " + labels);
    }
    return values()[labels.indexOf(label)];
  }

  String label() {
    return label;
  }

  Engine engine() {
    return engine;
  }

  boolean usesCloud() {
    return this == CLOUD || this == NO_CACHE;
  }
}
