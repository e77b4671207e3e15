package io.dovetail.trino;

import io.dovetail.Client;

/**
 * Chooses how an exchange's pages are stored.
 *
 * <p>Trino encrypts only the output of a stage under {@code retry-policy=TASK}. Its other exchanges
 * are buffers that one node both writes and reads, so they can have a key that only that node has.
 * An exchange of an unknown kind is taken for one of those: at worst its query fails.
 */
final class Clients implements AutoCloseable {
  /** Begins the id of a stage's output. The number of the stage follows. */
  static final String STAGE_OUTPUT = "external-exchange-";

  private final Client forStages;
  private final Client forBuffers;

  Clients(Client client) {
    forStages = client;
    forBuffers = client.confidential();
  }

  Client of(String exchange) {
    return exchange.startsWith(STAGE_OUTPUT) ? forStages : forBuffers;
  }

  @Override
  public void close() {
    forBuffers.close();
    forStages.close();
  }
}
