package io.dovetail.trino;

import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.fasterxml.jackson.databind.MapperFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.json.JsonMapper;
import io.airlift.slice.Slice;
import io.trino.spi.Plugin;
import io.trino.spi.QueryId;
import io.trino.spi.exchange.Exchange;
import io.trino.spi.exchange.ExchangeContext;
import io.trino.spi.exchange.ExchangeId;
import io.trino.spi.exchange.ExchangeManager;
import io.trino.spi.exchange.ExchangeManagerFactory;
import io.trino.spi.exchange.ExchangeSink;
import io.trino.spi.exchange.ExchangeSinkHandle;
import io.trino.spi.exchange.ExchangeSinkInstanceHandle;
import io.trino.spi.exchange.ExchangeSource;
import io.trino.spi.exchange.ExchangeSourceHandle;
import io.trino.spi.exchange.ExchangeSourceOutputSelector;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.ServiceLoader;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Collectors;

/** Drives the SPI as Trino does: a coordinator and a worker, with handles crossing as JSON. */
final class Engine implements AutoCloseable {
  /** Like Trino's codec, it sees only what is annotated and public. */
  private static final ObjectMapper JSON =
      JsonMapper.builder()
          .disable(MapperFeature.AUTO_DETECT_GETTERS, MapperFeature.AUTO_DETECT_FIELDS)
          .disable(MapperFeature.CAN_OVERRIDE_ACCESS_MODIFIERS)
          .build();

  final ExchangeManager coordinator;
  final ExchangeManager worker;
  private int stages;

  /** The settings have no prefix. */
  Engine(Map<String, String> settings) {
    Map<String, String> properties = new HashMap<>();
    // On a slow machine, a lease would join the files and requests that tests count.
    properties.put("exchange.dovetail.default.lease.timeout", "off");
    settings.forEach((name, value) -> properties.put("exchange.dovetail." + name, value));
    coordinator = factory().create(properties);
    worker = factory().create(properties);
  }

  Engine(Path root) {
    this(Map.of("root", root.toString(), "inline.size", "0"));
  }

  static ExchangeManagerFactory factory() {
    Plugin plugin = ServiceLoader.load(Plugin.class).findFirst().orElseThrow();
    return plugin.getExchangeManagerFactories().iterator().next();
  }

  static String json(Object handle) {
    try {
      return JSON.writeValueAsString(handle);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static <T> T overTheWire(T handle, Class<T> type) {
    try {
      return JSON.readValue(json(handle), handle.getClass().asSubclass(type));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  Stage stage(int partitions) {
    return new Stage("external-exchange-" + stages++, worker, partitions, false);
  }

  Stage orderedStage(int partitions) {
    return new Stage("external-exchange-" + stages++, worker, partitions, true);
  }

  /** As under {@code retry-policy=QUERY}, where one node writes and reads all of an exchange. */
  Stage buffer(String id) {
    return new Stage(id, coordinator, 1, true);
  }

  /** A source that has been given all its handles, one call each, as Trino's splits are. */
  ExchangeSource source(ExchangeSourceOutputSelector selector, List<ExchangeSourceHandle> handles) {
    return source(worker, selector, handles);
  }

  private static ExchangeSource source(
      ExchangeManager node,
      ExchangeSourceOutputSelector selector,
      List<ExchangeSourceHandle> handles) {
    ExchangeSource source = node.createSource();
    handles.forEach(handle -> source.addSourceHandles(List.of(handle)));
    source.setOutputSelector(selector);
    source.noMoreSourceHandles();
    return source;
  }

  static void drain(ExchangeSource source, Consumer<Slice> consumer) {
    while (!source.isFinished()) {
      source.isBlocked().join();
      Slice page = source.read();
      if (page != null) {
        consumer.accept(page);
      }
    }
    assertNull(source.read());
  }

  static List<Slice> readAll(ExchangeSource source) {
    try (source) {
      List<Slice> pages = new ArrayList<>();
      drain(source, pages::add);
      return pages;
    }
  }

  @Override
  public void close() {
    worker.shutdown();
    coordinator.shutdown();
  }

  /** One exchange, and the scheduler's record of it. */
  final class Stage {
    final Exchange exchange;
    private final ExchangeManager node;
    private final Map<Integer, ExchangeSinkHandle> tasks = new HashMap<>();
    private final Map<Integer, Integer> winners = new HashMap<>();

    private Stage(String name, ExchangeManager node, int partitions, boolean ordered) {
      this.node = node;
      ExchangeId id = new ExchangeId(name);
      ExchangeContext context = new ExchangeContext(new QueryId("20260101_000000_00001_test"), id);
      exchange = coordinator.createExchange(context, partitions, ordered);
    }

    ExchangeSinkInstanceHandle instantiate(int task, int attempt) {
      return exchange
          .instantiateSink(tasks.computeIfAbsent(task, exchange::addSink), attempt)
          .join();
    }

    ExchangeSink sink(int task, int attempt) {
      return node.createSink(
          overTheWire(instantiate(task, attempt), ExchangeSinkInstanceHandle.class));
    }

    void reportFinished(int task, int attempt) {
      exchange.sinkFinished(tasks.get(task), attempt);
      winners.putIfAbsent(task, attempt);
    }

    /** Runs an attempt that writes these pages to partition 0. */
    Stage run(int task, int attempt, List<Slice> pages) {
      ExchangeSink sink = sink(task, attempt);
      pages.forEach(page -> sink.add(0, page));
      sink.finish().join();
      reportFinished(task, attempt);
      return this;
    }

    /** Ends the stage, if it has not ended. */
    List<ExchangeSourceHandle> handles() {
      exchange.noMoreSinks();
      exchange.allRequiredSinksFinished();
      var batch = exchange.getSourceHandles().getNextBatch().join();
      assertTrue(batch.lastBatch());
      return batch.handles().stream()
          .map(handle -> overTheWire(handle, ExchangeSourceHandle.class))
          .toList();
    }

    Map<Integer, List<ExchangeSourceHandle>> handlesByPartition() {
      return handles().stream()
          .collect(Collectors.groupingBy(ExchangeSourceHandle::getPartitionId));
    }

    ExchangeSourceOutputSelector selector() {
      ExchangeId id = exchange.getId();
      var builder = ExchangeSourceOutputSelector.builder(Set.of(id));
      for (int task : tasks.keySet()) {
        if (winners.containsKey(task)) {
          builder.include(id, task, winners.get(task));
        } else {
          builder.exclude(id, task);
        }
      }
      return builder.setPartitionCount(id, tasks.size()).setFinal().build();
    }

    ExchangeSource source() {
      return Engine.source(node, selector(), handles());
    }
  }
}
