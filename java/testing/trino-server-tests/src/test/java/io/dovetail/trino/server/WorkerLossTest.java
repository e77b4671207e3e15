package io.dovetail.trino.server;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.testing.Await;
import io.dovetail.testing.Proxy;
import io.dovetail.testing.Proxy.Kind;
import io.dovetail.testing.Proxy.Request;
import io.dovetail.testing.TestStore;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Predicate;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** A coordinator and two workers. The store holds a query still while one worker is killed. */
class WorkerLossTest {
  private static final String JOIN = Tpch.join("sf0.1");
  private static final String BUSY_WORKERS =
      """
      SELECT task.node_id FROM system.runtime.tasks task
      JOIN system.runtime.queries query USING (query_id)
      WHERE query.query LIKE 'SELECT o_orderpriority%%' AND task.state = '%s'""";

  private static Proxy proxy;
  private static Cluster cluster;

  @BeforeAll
  static void start() throws Exception {
    proxy = new Proxy(TestStore.S3);
    Map<String, String> config =
        Map.of("query.remote-task.max-error-duration", "15s", "retry-initial-delay", "1s");
    cluster = Cluster.launch(2, Cluster.QUICK_JVM, config, Exchanges.dovetailOnMinio(proxy));
  }

  @AfterAll
  static void stop() throws Exception {
    cluster.close();
    proxy.close();
  }

  @Test
  void whileItUploads() throws Exception {
    // The connector pins each scan to one worker, so only the stages after those can move.
    AtomicBoolean scansEnded = new AtomicBoolean();
    killAWorker(
        request -> {
          scansEnded.compareAndSet(false, request.readsPages());
          return scansEnded.get() && request.kind() == Kind.PUT;
        },
        "FLUSHING");
  }

  @Test
  void whileItReads() throws Exception {
    killAWorker(Request::readsPages, "RUNNING");
  }

  private static void killAWorker(Predicate<Request> toHold, String taskState) throws Exception {
    if (cluster.workers() < 2) {
      cluster.addWorker();
    }
    List<String> expected = Tpch.answer(cluster.ready(), JOIN);

    CountDownLatch held = new CountDownLatch(1);
    CountDownLatch killed = new CountDownLatch(1);
    proxy.setGate(
        request -> {
          if (toHold.test(request)) {
            held.countDown();
            killed.await();
          }
        });
    var query = new FutureTask<>(() -> cluster.query(JOIN, Tpch.joinSession(50)));
    try {
      new Thread(query).start();
      Await.until("a request is held", () -> held.getCount() == 0 || query.isDone());
      assertFalse(query.isDone());
      String busy = BUSY_WORKERS.formatted(taskState);
      Await.until("a task is " + taskState, () -> !cluster.inspect(busy).isEmpty());
      cluster.kill(cluster.inspect(busy).get(0));
    } finally {
      killed.countDown();
    }

    assertEquals(expected, query.get().rows());
    assertTrue(cluster.largest(query.get(), "failedTasks") > 0);
    TestStore.awaitNoMinioObject();
  }
}
