package io.dovetail.trino;

import java.util.HashMap;
import java.util.Map;

/** Names a sink or a source in its traces. Trino does not tell a source whose it is. */
final class Labels {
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
    if (exchange.startsWith(Clients.STAGE_OUTPUT)) {
      labels.put("stage", exchange.substring(Clients.STAGE_OUTPUT.length()));
    }
    return labels;
  }
}
