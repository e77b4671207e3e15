package io.dovetail.trino;

import com.fasterxml.jackson.annotation.JsonCreator;
import com.fasterxml.jackson.annotation.JsonProperty;
import io.trino.spi.exchange.ExchangeSinkInstanceHandle;

/**
 * Tells one attempt of a task where to write. The coordinator picks the whole key, since a sink has
 * no way to report one. Public only for Trino's JSON codec.
 */
public final class SinkInstanceHandle implements ExchangeSinkInstanceHandle {
  @JsonProperty public final String exchange;
  @JsonProperty public final byte[] shuffle;
  @JsonProperty public final int task;
  @JsonProperty public final int attempt;
  @JsonProperty public final long nonce;

  /** Called by Trino's JSON codec. */
  @JsonCreator
  public SinkInstanceHandle(
      @JsonProperty("exchange") String exchange,
      @JsonProperty("shuffle") byte[] shuffle,
      @JsonProperty("task") int task,
      @JsonProperty("attempt") int attempt,
      @JsonProperty("nonce") long nonce) {
    this.exchange = exchange;
    this.shuffle = shuffle;
    this.task = task;
    this.attempt = attempt;
    this.nonce = nonce;
  }

  @Override
  public String toString() {
    return exchange + ", task " + task + ", attempt " + attempt;
  }
}
