package io.dovetail.trino;

import com.fasterxml.jackson.annotation.JsonProperty;
import io.trino.spi.exchange.ExchangeSourceHandle;

/** A read plan for one partition, or a piece of one. Public only for Trino's JSON codec. */
public final class SourceHandle implements ExchangeSourceHandle {
  /** This object and its array's header. The two ids are shared with other handles. */
  private static final int OVERHEAD_BYTES = 56;

  @JsonProperty public String query;
  @JsonProperty public String exchange;
  @JsonProperty public byte[] plan;
  @JsonProperty public int partitionId;
  @JsonProperty public long dataSizeInBytes;

  /** For Trino's JSON codec; see {@link SinkInstanceHandle#SinkInstanceHandle()}. */
  public SourceHandle() {}

  SourceHandle(String query, String exchange, byte[] plan, int partitionId, long dataSizeInBytes) {
    this.query = query;
    this.exchange = exchange;
    this.plan = plan;
    this.partitionId = partitionId;
    this.dataSizeInBytes = dataSizeInBytes;
  }

  @Override
  public int getPartitionId() {
    return partitionId;
  }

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
