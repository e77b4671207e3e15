package io.dovetail.trino;

import io.trino.spi.exchange.ExchangeSinkHandle;

/** A producing task, which Dovetail calls a map. This handle never leaves the coordinator. */
record Task(int id) implements ExchangeSinkHandle {}
