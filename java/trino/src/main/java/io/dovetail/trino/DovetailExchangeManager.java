package io.dovetail.trino;

import io.dovetail.Client;
import io.dovetail.Reaper;
import io.trino.spi.exchange.Exchange;
import io.trino.spi.exchange.ExchangeContext;
import io.trino.spi.exchange.ExchangeManager;
import io.trino.spi.exchange.ExchangeSink;
import io.trino.spi.exchange.ExchangeSinkInstanceHandle;
import io.trino.spi.exchange.ExchangeSource;
import java.util.Map;

/** Owns a node's one client, which all exchanges, sinks and sources share. */
final class DovetailExchangeManager implements ExchangeManager {
  private final Client client;

  /** It starts with the first exchange, so only a coordinator reaps. */
  private final Reaper reaper;

  private final CountersBean counters;

  private DovetailExchangeManager(Client client) {
    this.client = client;
    reaper = new Reaper(client);
    counters = new CountersBean(client);
    counters.register();
  }

  static ExchangeManager start(Map<String, String> properties) {
    Spi.check();
    return new DovetailExchangeManager(Config.openClient(properties));
  }

  @Override
  public Exchange createExchange(ExchangeContext context, int partitions, boolean preserveOrder) {
    return new DovetailExchange(
        client, reaper, Spi.queryId(context), Spi.exchangeId(context), partitions, preserveOrder);
  }

  @Override
  public ExchangeSink createSink(ExchangeSinkInstanceHandle handle) {
    return new DovetailSink(client, (SinkInstanceHandle) handle);
  }

  @Override
  public ExchangeSource createSource() {
    return new DovetailSource(client);
  }

  /** An object can be read only once it is whole. */
  @Override
  public boolean supportsConcurrentReadAndWrite() {
    return false;
  }

  @Override
  public void shutdown() {
    counters.unregister();
    reaper.close();
    client.close();
  }
}
