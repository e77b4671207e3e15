package io.dovetail.trino;

import io.trino.spi.exchange.ExchangeSourceHandle;
import io.trino.spi.exchange.ExchangeSourceHandleSource;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** Gives one consumer all of an exchange's handles, in one batch. */
final class HandleSource implements ExchangeSourceHandleSource {
  private final CompletableFuture<List<ExchangeSourceHandle>> handles;

  HandleSource(CompletableFuture<List<ExchangeSourceHandle>> handles) {
    this.handles = handles;
  }

  @Override
  public CompletableFuture<ExchangeSourceHandleBatch> getNextBatch() {
    return Futures.view(handles.thenApply(all -> new ExchangeSourceHandleBatch(all, true)));
  }

  @Override
  public void close() {}
}
