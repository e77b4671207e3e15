package io.dovetail.trino;

import com.fasterxml.jackson.annotation.JsonProperty;
import io.trino.spi.exchange.ExchangeSinkInstanceHandle;

/**
 * Tells one attempt of a task where to write. The coordinator picks the whole key, since a sink has
 * no way to report one. Public only for Trino's JSON codec.
 */
public final class SinkInstanceHandle implements ExchangeSinkInstanceHandle {
  @JsonProperty public String query;
  @JsonProperty public String exchange;
  @JsonProperty public byte[] shuffle;
  @JsonProperty public int task;
  @JsonProperty public int attempt;
  @JsonProperty public long nonce;

  /**
   * For Trino's JSON codec, which then sets the fields. On 483 it cannot call a constructor with
   * parameters unless the plugin ships a copy of Jackson's Blackbird module.
   */
  public SinkInstanceHandle() {}

  SinkInstanceHandle(
      String query, String exchange, byte[] shuffle, int task, int attempt, long nonce) {
    this.query = query;
    this.exchange = exchange;
    this.shuffle = shuffle;
    this.task = task;
    this.attempt = attempt;
    this.nonce = nonce;
  }

  @Override
  public String toString() {
    return exchange + " of query " + query + ", task " + task + ", attempt " + attempt;
  }
}
