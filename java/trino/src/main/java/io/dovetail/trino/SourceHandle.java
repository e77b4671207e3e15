package io.dovetail.trino;

import com.fasterxml.jackson.annotation.JsonCreator;
import com.fasterxml.jackson.annotation.JsonProperty;
import io.trino.spi.exchange.ExchangeSourceHandle;

/** A read plan for one partition, or a piece of one. Public only for Trino's JSON codec. */
public final class SourceHandle implements ExchangeSourceHandle {
  /** This object and its array's header. The exchange's id is shared with its other handles. */
  private static final int OVERHEAD_BYTES = 56;

  @JsonProperty public final String exchange;
  @JsonProperty public final byte[] plan;
  private final int partitionId;
  private final long dataSizeInBytes;

  /** Called by Trino's JSON codec. */
  @JsonCreator
  public SourceHandle(
      @JsonProperty("exchange") String exchange,
      @JsonProperty("plan") byte[] plan,
      @JsonProperty("partitionId") int partitionId,
      @JsonProperty("dataSizeInBytes") long dataSizeInBytes) {
    this.exchange = exchange;
    this.plan = plan;
    this.partitionId = partitionId;
    this.dataSizeInBytes = dataSizeInBytes;
  }

  @JsonProperty
  @Override
  public int getPartitionId() {
    return partitionId;
  }

  @JsonProperty
  @Override
  public long getDataSizeInBytes() {
    return dataSizeInBytes;
  }

  @Override
  public long getRetainedSizeInBytes() {
    return OVERHEAD_BYTES + plan.length;
  }

  @Override
  public String toString() {
    return exchange + ", partition " + partitionId + ", " + dataSizeInBytes + " bytes";
  }
}
