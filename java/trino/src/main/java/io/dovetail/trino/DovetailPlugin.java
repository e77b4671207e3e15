package io.dovetail.trino;

import io.trino.spi.Plugin;
import io.trino.spi.exchange.ExchangeManagerFactory;
import java.util.List;

/**
 * Offers the exchange manager {@code dovetail}. Nothing is checked or loaded until a server selects
 * it, so an unused plugin cannot stop one.
 */
public final class DovetailPlugin implements Plugin {
  /** Called by Trino. */
  public DovetailPlugin() {}

  @Override
  public Iterable<ExchangeManagerFactory> getExchangeManagerFactories() {
    return List.of(Spi.factory("dovetail", config -> DovetailExchangeManager.start(config)));
  }
}
