package io.dovetail.trino;

import java.util.HashMap;
import java.util.Map;

/** Names a sink or a source in its traces. Trino does not tell a source whose it is. */
final class Labels {
  /** In an exchange's id, the number of the stage that writes it follows this. */
  private static final String BEFORE_STAGE = "external-exchange-";

  private Labels() {}

  static Map<String, String> of(SinkInstanceHandle sink) {
    Map<String, String> labels = of(sink.query, sink.exchange);
    labels.put("task", Integer.toString(sink.task));
    labels.put("attempt", Integer.toString(sink.attempt));
    return labels;
  }

  static Map<String, String> of(SourceHandle source) {
    return of(source.query, source.exchange);
  }

  private static Map<String, String> of(String query, String exchange) {
    Map<String, String> labels = new HashMap<>();
    labels.put("query", query);
    if (exchange.startsWith(BEFORE_STAGE)) {
      labels.put("stage", exchange.substring(BEFORE_STAGE.length()));
    }
    return labels;
  }
}
