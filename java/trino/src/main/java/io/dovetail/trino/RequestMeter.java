package io.dovetail.trino;

import io.dovetail.Client;
import java.util.Map;
import java.util.stream.Stream;

/**
 * A metered client whose count of requests outlives it, since Trino asks after a task has ended.
 */
final class RequestMeter {
  final Client client;
  private long requests;
  private boolean closed;

  RequestMeter(Client parent) {
    client = parent.metered();
  }

  synchronized long requests() {
    if (!closed) {
      Map<String, Long> counters = client.counters();
      requests =
          Stream.of("requests.get", "requests.put", "requests.list", "requests.delete")
              .mapToLong(counters::get)
              .sum();
    }
    return requests;
  }

  synchronized void close() {
    requests();
    closed = true;
    client.close();
  }
}
