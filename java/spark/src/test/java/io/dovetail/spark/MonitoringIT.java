package io.dovetail.spark;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.spark.usage.UsageTable;
import io.dovetail.testing.Await;
import io.dovetail.testing.S3Server;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

/** The live UI, the metrics system and the log. */
class MonitoringIT {
  static final String MARKUP = "<script>alert('é')</script> & \"%s\"";

  static String[] withUi(S3Server server, String... more) {
    List<String> settings =
        new ArrayList<>(
            List.of(
                "spark.ui.enabled=true",
                "spark.ui.port=0",
                ".request.racing=false",
                ".read.share=false"));
    settings.addAll(List.of(more));
    return S3Settings.of(server, settings.toArray(String[]::new));
  }

  static void assertMarkupIsText(Tab tab) {
    assertFalse(tab.html().contains("<script>alert"), tab.html());
    assertTrue(
        tab.html().contains("&lt;script&gt;alert('&eacute;')&lt;/script&gt; &amp; &quot;%s"));
  }

  @Test
  void stagesThatRunSideBySideEachPayForTheirOwnRequestsWhileTheyRun() throws Exception {
    try (S3Server server = new S3Server();
        TestSpark spark = TestSpark.local(withUi(server, ".cost.get=1", ".cost.put=20"))) {
      String ui = spark.context.sc().uiWebUrl().get();
      server.fault("hold on=put count=1");
      spark.context.setJobDescription(MARKUP);
      var held = Numbers.shuffled(spark, 1, 2).collectAsync();
      Await.until("its task is in the tab", () -> Tab.of(ui).figure("0", "PUT") == 1);
      assertTrue(Tab.of(ui).html().contains("<td>active</td>"));

      server.fault("slow-down on=put count=2");
      Numbers.assertComplete(3, Numbers.shuffled(spark, 3, 4).collect());
      server.clear();
      Numbers.assertComplete(1, held.get());
      Await.until("all is reported", () -> Tab.of(ui).figure("Total", "GET") == 12 + 2);

      Tab tab = Tab.of(ui);
      assertEquals(List.of("3", "2", "1", "0", "Total"), List.copyOf(tab.figures().keySet()));
      assertEquals(List.of(0L, 5L, 0L, 1L, 6L), column(tab, "PUT"));
      assertEquals(List.of(12L, 0L, 2L, 0L, 14L), column(tab, "GET"));
      assertEquals(List.of(0L, 2L, 0L, 0L, 2L), column(tab, "Throttled"));
      assertEquals(
          spark.total(task -> task.shuffleReadMetrics().totalBytesRead()),
          tab.figure("Total", "From Store"));
      assertTrue(tab.figure("2", "Written") > tab.figure("3", "From Store"));
      assertTrue(tab.html().contains(">$0.1340<"), tab.html());
      assertMarkupIsText(tab);
      assertTrue(Tab.get(ui + "/jobs/").body().contains("/dovetail/"));

      String gauge = "driver.dovetail.requests.throttled\":{\"value\":2}";
      assertTrue(Tab.get(ui + "/metrics/json/").body().contains(gauge));
      Path log = Path.of(System.getProperty("java.io.tmpdir"), "spark-tests.log");
      String line = "WARN dovetail: s3://shuffle/jobs is throttling";
      Await.until(line, () -> TestSpark.io(() -> Files.readString(log)).contains(line));
    }
  }

  @Test
  void theTabShowsWhereEachStageReadAndHowLongItWaited() {
    try (S3Server server = new S3Server();
        TestSpark spark = TestSpark.local(withUi(server, ".inline.size", ".cache.size"))) {
      String ui = spark.context.sc().uiWebUrl().get();
      Numbers.assertComplete(2, Numbers.shuffled(spark, 2, 2).collect());
      long small = spark.total(task -> task.shuffleWriteMetrics().bytesWritten());
      Noise.assertComplete(2, Noise.shuffled(spark, 2, 2));
      long large = spark.total(task -> task.shuffleWriteMetrics().bytesWritten()) - small;
      Await.until("all is reported", () -> Tab.of(ui).figure("3", "From Copies") == large);
      Tab tab = Tab.of(ui);
      assertEquals(small, tab.figure("1", "From Locations"));
      assertEquals(0, tab.figure("Total", "From Store") + tab.figure("Total", "From Peers"));
      assertEquals(2, tab.figure("2", "PUT"));
      assertTrue(tab.figure("2", "Waited") > 0);
    }
  }

  private static List<Long> column(Tab tab, String title) {
    return tab.figures().values().stream().map(row -> row.get(title)).toList();
  }

  @Test
  void oldStagesShareARowAndTheTotalStaysWhole() {
    try (S3Server server = new S3Server();
        TestSpark spark =
            TestSpark.local(withUi(server, "spark.ui.retainedStages=2", ".merge=always"))) {
      String ui = spark.context.sc().uiWebUrl().get();
      long checks = server.count("get") + server.count("put");
      for (int job = 0; job < 3; job++) {
        Numbers.assertComplete(4, Numbers.shuffled(spark, 4, 2).collect());
      }
      Await.until("all is reported", () -> Tab.of(ui).figure("5", "GET") == 4 + 2);
      Map<String, Map<String, Long>> rows = Tab.of(ui).figures();
      assertEquals(List.of("5", "4", "Earlier", "Total"), List.copyOf(rows.keySet()));
      assertEquals(
          List.of(1L, 2L), List.of(rows.get("5").get("Merges"), rows.get("Earlier").get("Merges")));
      assertEquals(
          server.count("get") + server.count("put") - checks,
          rows.get("Total").get("GET") + rows.get("Total").get("PUT"));
    }
  }

  @Test
  void aFailedTaskIsPaidForAndAStagesRetryHasItsOwnRow() {
    try (TestSpark spark = TestSpark.local("spark.ui.enabled=true", "spark.ui.port=0")) {
      String ui = spark.context.sc().uiWebUrl().get();
      var shuffled = Numbers.shuffled(spark, 2, 1);
      shuffled.count();
      Damage.DELETED.applyTo(spark.objects(0).get(0));
      Numbers.assertComplete(2, shuffled.collect());
      Await.until("all is reported", () -> Tab.of(ui).figure("3 (retry 1)", "GET") == 2);
      Tab tab = Tab.of(ui);
      assertTrue(tab.figure("3", "GET") > 0 && tab.html().contains("<td>failed</td>"), tab.html());
      assertEquals(3, tab.figure("Total", "PUT"));
      assertTrue(tab.html().contains(">$0.00<"), "a folder is free");
    }
  }

  @Test
  void smallAndLargePricesAreReadable() {
    assertEquals(
        List.of("$0.00", "$0.000000400", "$0.001235", "$0.5000", "$1.235", "$1,234.57"),
        LongStream.of(0, 400, 1_234_567, 500_000_000, 1_234_567_890, 1_234_567_890_000L)
            .mapToObj(total -> UsageTable.dollars(total, total))
            .toList());
  }
}
