package io.dovetail.trino;

import io.dovetail.Client;
import io.dovetail.Reaper;
import io.trino.spi.exchange.Exchange;
import io.trino.spi.exchange.ExchangeContext;
import io.trino.spi.exchange.ExchangeId;
import io.trino.spi.exchange.ExchangeManager;
import io.trino.spi.exchange.ExchangeSink;
import io.trino.spi.exchange.ExchangeSinkInstanceHandle;
import io.trino.spi.exchange.ExchangeSource;
import java.util.Map;

/** Owns a node's one client, which all exchanges, sinks and sources share. */
final class DovetailExchangeManager implements ExchangeManager {
  private final Clients clients;

  /** It starts with the first exchange, so only a coordinator reaps. */
  private final Reaper reaper;

  private final InlineBudget inlineBudget = new InlineBudget();
  private final CountersBean counters;

  private DovetailExchangeManager(Client client) {
    clients = new Clients(client);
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
    ExchangeId id = Spi.exchangeId(context);
    return new DovetailExchange(
        clients.of(id.getId()),
        reaper,
        inlineBudget,
        Spi.queryId(context),
        id,
        partitions,
        preserveOrder);
  }

  @Override
  public ExchangeSink createSink(ExchangeSinkInstanceHandle handle) {
    SinkInstanceHandle sink = (SinkInstanceHandle) handle;
    return new DovetailSink(clients.of(sink.exchange), sink);
  }

  @Override
  public ExchangeSource createSource() {
    return new DovetailSource(clients);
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
    clients.close();
  }
}
