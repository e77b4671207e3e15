package io.dovetail.spark;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.testing.Await;
import io.dovetail.testing.S3Server;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** An executor process's figures, in its metrics and in real history servers. */
class HistoryIT {
  @TempDir Path folder;

  @Test
  void theTabOutlivesAnApplicationThatStopsAtOnce() throws Exception {
    Path events = Files.createDirectory(folder.resolve("events"));
    Path metrics = Files.createDirectory(folder.resolve("metrics"));
    String application;
    try (S3Server server = new S3Server();
        TestSpark spark =
            TestSpark.cluster(
                1,
                2,
                MonitoringIT.withUi(
                    server,
                    "spark.eventLog.enabled=true",
                    "spark.eventLog.dir=" + events,
                    "spark.metrics.conf.executor.sink.csv.class=org.apache.spark.metrics.sink.CsvSink",
                    "spark.metrics.conf.executor.sink.csv.period=1",
                    "spark.metrics.conf.executor.sink.csv.directory=" + metrics))) {
      application = spark.context.sc().applicationId();
      spark.context.setJobDescription(MonitoringIT.MARKUP);
      Numbers.assertComplete(3, Numbers.shuffled(spark, 3, 4).collect());
      Path gauge = metrics.resolve(application + ".0.dovetail.requests.get.csv");
      Await.until(
          "the executor's sink has its counter",
          () -> TestSpark.io(() -> Files.readString(gauge), "").endsWith(",12\n"));
      Numbers.assertComplete(2, Numbers.shuffled(spark, 2, 3).collect());
      spark.stop();
    }

    // The second server reads only what the first has stored.
    for (int start = 0; start < 2; start++) {
      try (HistoryServer history = new HistoryServer(events, folder.resolve("with"), true)) {
        Tab tab = Tab.of(history.ui(application));
        assertEquals(
            List.of(3L, 12L, 2L, 6L, 5 * 5000L + 18 * 400),
            List.of(
                tab.figure("0", "PUT"),
                tab.figure("1", "GET"),
                tab.figure("2", "PUT"),
                tab.figure("3", "GET"),
                tab.figure("Total", "Estimated Cost")),
            tab.html());
        MonitoringIT.assertMarkupIsText(tab);
      }
    }

    try (HistoryServer history = new HistoryServer(events, folder.resolve("without"), false)) {
      String stages = Tab.get(history.ui(application) + "/stages/").body();
      assertTrue(stages.contains("Completed Stages (4)"), stages);
      assertFalse(stages.contains("/dovetail/"));
    }
  }
}
