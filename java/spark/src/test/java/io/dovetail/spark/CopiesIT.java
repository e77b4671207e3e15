package io.dovetail.spark;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.testing.Await;
import io.dovetail.testing.S3Server;
import java.io.File;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.ExecutorAllocationClient;
import org.apache.spark.HashPartitioner;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.network.TransportContext;
import org.apache.spark.network.client.StreamCallback;
import org.apache.spark.network.server.NoOpRpcHandler;
import org.apache.spark.network.util.MapConfigProvider;
import org.apache.spark.network.util.TransportConf;
import org.apache.spark.scheduler.ExecutorDecommissionInfo;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import scala.Option;

/** Executor processes that serve their copies to each other, and that die, hang or leave. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
class CopiesIT {
  private static final int MAPS = 12;

  private final S3Server server = new S3Server();
  private TestSpark spark;
  private long gets;

  @BeforeAll
  void start() {
    spark =
        TestSpark.cluster(
            2,
            1,
            S3Settings.withDefaults(
                server,
                ".request.timeout=1h",
                ".compression=none",
                "spark.authenticate=true",
                "spark.authenticate.secret=of this test",
                "spark.network.crypto.enabled=true",
                "spark.io.encryption.enabled=true",
                "spark.decommission.enabled=true",
                "spark.deploy.maxExecutorRetries=-1",
                "spark.cleaner.referenceTracking.blocking.shuffle=true"));
  }

  @AfterAll
  void stop() {
    try (server) {
      spark.close();
      assertEquals(List.of(List.of(), List.of()), List.of(server.keys(), server.uploads()));
    }
  }

  @BeforeEach
  void prepare() {
    spark.awaitExecutors(2);
    spark.forgetTasks();
    gets = server.count("get");
  }

  @AfterEach
  void dropShuffles() {
    server.clear();
    assertEquals(List.of(), spark.fetchFailures());
    spark.awaitExecutors(2);
    spark
        .context
        .sc()
        .cleaner()
        .get()
        .doCleanupShuffle(spark.context.sc().newShuffleId() - 1, true);
    server.awaitEmpty();
    Await.until("the copies have gone", () -> spark.executorsCounter("cache.used") == 0);
  }

  /** Both executors get maps, since each holds its first until the other has started one. */
  private JavaPairRDD<Integer, byte[]> shuffled() {
    File meeting = TestSpark.io(() -> Files.createTempDirectory(spark.folder, "meeting")).toFile();
    return Noise.input(spark, MAPS)
        .mapPartitionsToPair(
            pairs -> {
              new File(meeting, "" + ProcessHandle.current().pid()).createNewFile();
              Await.until("the other executor has a map", () -> meeting.list().length >= 2);
              return pairs;
            })
        .partitionBy(new HashPartitioner(8));
  }

  private JavaPairRDD<Integer, byte[]> written() {
    var shuffled = shuffled();
    Noise.assertComplete(MAPS, shuffled);
    assertEquals(gets, server.count("get"));
    return shuffled;
  }

  /** An executor's open files that have no name. */
  private static List<Path> copiesOf(ProcessHandle executor) {
    try (Stream<Path> open =
        TestSpark.io(() -> Files.list(Path.of("/proc/" + executor.pid() + "/fd")))) {
      return open.filter(
              file ->
                  TestSpark.io(() -> Files.readSymbolicLink(file).toString(), "")
                      .matches(".*/blockmgr-.* [(]deleted[)]"))
          .toList();
    }
  }

  private static List<Path> allCopies() {
    return TestSpark.executors().stream().flatMap(each -> copiesOf(each).stream()).toList();
  }

  private List<Integer> executorsPorts() {
    int driver = spark.context.env().blockManager().blockManagerId().port();
    List<Integer> ports =
        Stream.of(spark.context.sc().statusTracker().getExecutorInfos())
            .map(executor -> executor.port())
            .filter(port -> port != driver)
            .toList();
    assertEquals(2, ports.size());
    return ports;
  }

  private static void signal(String name, ProcessHandle executor) {
    var command = new ProcessBuilder("sh", "-c", "kill -" + name + " " + executor.pid());
    assertEquals(0, TestSpark.io(() -> command.start().waitFor()));
  }

  private static void kill(List<ProcessHandle> executors) {
    executors.forEach(ProcessHandle::destroyForcibly);
    executors.forEach(executor -> executor.onExit().join());
  }

  @Test
  void whileExecutorsLiveAMapCostsOnePutAndNothingComesDown() throws Exception {
    long requests = server.count("requests");
    long fromPeers = spark.executorsCounter("bytes.peers");
    written();
    assertEquals(requests + MAPS, server.count("requests"));
    assertTrue(spark.executorsCounter("bytes.peers") > fromPeers);
    assertEquals(MAPS, allCopies().size());
    for (Path copy : allCopies()) {
      assertEquals("rw-------", PosixFilePermissions.toString(Files.getPosixFilePermissions(copy)));
      String bytes = Files.readString(copy, StandardCharsets.ISO_8859_1);
      for (int map = 0; map < MAPS; map++) {
        byte[] row = Noise.of(map * Noise.PER_MAP);
        assertFalse(bytes.contains(new String(row, 0, 16, StandardCharsets.ISO_8859_1)));
      }
    }
  }

  @Test
  void aClientThatHasNotAuthenticatedIsNotServed() throws Exception {
    written();
    var conf = new TransportConf("shuffle", MapConfigProvider.EMPTY);
    try (var context = new TransportContext(conf, new NoOpRpcHandler());
        var clients = context.createClientFactory()) {
      for (int port : executorsPorts()) {
        CompletableFuture<Boolean> isServed = new CompletableFuture<>();
        StreamCallback outcome =
            new StreamCallback() {
              @Override
              public void onData(String stream, ByteBuffer piece) {}

              @Override
              public void onComplete(String stream) {
                isServed.complete(true);
              }

              @Override
              public void onFailure(String stream, Throwable cause) {
                isServed.complete(false);
              }
            };
        clients.createClient("127.0.0.1", port).stream("dovetail:none:0:", outcome);
        assertFalse(isServed.get());
      }
    }
  }

  @Test
  void sparksOwnBlocksStillPassBetweenExecutors() {
    written();
    List<Integer> numbers = IntStream.range(0, 300_000).boxed().toList();
    var shared = spark.context.broadcast(new ArrayList<>(numbers));
    var sizes = spark.context.parallelize(List.of(0, 1, 2, 3), 4).map(any -> shared.value().size());
    assertEquals(Collections.nCopies(4, numbers.size()), sizes.collect());
    // Results of over 1 MiB come to the driver through the block transfer.
    assertEquals(4, sizes.map(size -> new byte[10 * size]).collect().size());
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void damagedOrCutCopiesCostOnlyRequests(boolean isCut) throws Exception {
    var shuffled = written();
    for (Path copy : allCopies()) {
      try (RandomAccessFile file = new RandomAccessFile(copy.toFile(), "rw")) {
        file.seek(file.length() / 3);
        file.write(new byte[100]);
        file.setLength(isCut ? 0 : file.length());
      }
    }
    Noise.assertComplete(MAPS, shuffled);
    assertTrue(server.count("get") >= gets + MAPS);
    assertEquals(MAPS, spark.finishedMaps());
  }

  @Test
  void aKilledExecutorsOutputsComeFromTheStoreAndItsCopiesAreGone() {
    var shuffled = written();
    kill(TestSpark.executors().subList(0, 1));
    assertEquals(
        List.of(),
        TestSpark.filesUnder(spark.folder.resolve("local")).stream()
            .filter(file -> file.toString().contains("blockmgr-") && file.toFile().length() > 0)
            .toList());
    Noise.assertComplete(MAPS, shuffled);
    assertTrue(server.count("get") > gets);
    assertEquals(MAPS, spark.finishedMaps());
  }

  @Test
  void aPeerThatHangsIsPassedOverAndThenUsedAgain() throws Exception {
    var shuffled = written();
    ProcessHandle hung = TestSpark.executors().get(0);
    spark.forgetTasks();
    signal("STOP", hung);
    var job = shuffled.collectAsync();
    try {
      Await.until("the other has done all but its task", () -> spark.finished("ResultTask") == 7);
    } finally {
      signal("CONT", hung);
    }
    Noise.assertComplete(MAPS, job.get());
    assertTrue(server.count("get") > gets);
    Await.until(
        "nothing comes from the store",
        () -> {
          long before = server.count("get");
          Noise.assertComplete(MAPS, shuffled);
          return server.count("get") == before;
        });
    assertEquals(0, spark.finishedMaps());
  }

  /** An upload is refused, on its way, or in the store with its executor not yet told. */
  @ParameterizedTest
  @ValueSource(strings = {"slow-down", "hold-request", "hold"})
  void aKillBetweenATasksEndAndItsUploadsRerunsOnlyWhatTheStoreLacks(String fault)
      throws Exception {
    int shuffle = spark.context.sc().newShuffleId() + 1;
    server.fault(
        fault
            + " on=put key=/"
            + shuffle
            + "/0-"
            + "\n"
            + fault
            + " on=put key=/"
            + shuffle
            + "/1-");
    var job = shuffled().collectAsync();
    Await.until("all tasks but one have ended", () -> spark.finishedMaps() == MAPS - 1);
    int stored = fault.equals("hold") ? MAPS : MAPS - 2;
    Await.until("the other uploads have ended", () -> server.keys().size() == stored);
    kill(TestSpark.executors());
    server.heal();
    Noise.assertComplete(MAPS, job.get());
    assertEquals(MAPS + MAPS - stored, spark.finishedMaps());
  }

  @Test
  void anExecutorThatIsAskedToLeaveFinishesItsUploadsFirst() throws Exception {
    server.fault("hold-request on=put");
    var job = shuffled().collectAsync();
    Await.until("all tasks but one have ended", () -> spark.finishedMaps() == MAPS - 1);
    Await.until("all uploads are held", () -> server.count("held") == MAPS);
    Set<String> both = new HashSet<>();
    spark.tasks().forEach(end -> both.add(end.taskInfo().executorId()));
    List<ProcessHandle> leaving = TestSpark.executors();
    for (String executor : both) {
      ((ExecutorAllocationClient) spark.context.sc().schedulerBackend())
          .decommissionExecutor(
              executor, new ExecutorDecommissionInfo("a test", Option.empty()), false, false);
    }
    Await.until(
        "the idle one has been removed",
        () -> spark.removedExecutors().stream().anyMatch(both::contains));
    // Longer than the driver waits for an executor that is gone and silent.
    Thread.sleep(3000);
    assertTrue(leaving.stream().allMatch(ProcessHandle::isAlive));
    server.clear();
    Noise.assertComplete(MAPS, job.get());
    assertEquals(MAPS, spark.finishedMaps());
    leaving.forEach(executor -> executor.onExit().join());
  }
}
