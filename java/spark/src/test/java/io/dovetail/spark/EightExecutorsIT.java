package io.dovetail.spark;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.testing.S3Server;
import java.util.List;
import org.apache.spark.api.java.JavaRDD;
import org.junit.jupiter.api.Test;

/** The requests and bytes of the 400 x 400 job on the cloud profile, with default settings. */
class EightExecutorsIT {
  private static final int EXECUTORS = 8;
  private static final Repartition JOB = Repartition.SMALL_BLOCKS;

  @Test
  void aMapCostsOneUploadAndLostCopiesAreMerged() {
    try (S3Server server = S3Server.cloud();
        TestSpark spark =
            TestSpark.cluster(EXECUTORS, 1, S3Settings.withDefaults(server, ".lease.timeout"))) {
      spark.awaitExecutors(EXECUTORS);
      long requests = server.count("requests");
      JavaRDD<Long> first = JOB.ids(spark);
      JOB.check(first);
      long stored = spark.total(task -> task.shuffleWriteMetrics().bytesWritten());
      long objects = server.size();
      spark.context.sc().cleaner().get().doCleanupShuffle(0, true);
      requests = server.count("requests") - requests;
      long up = server.count("bytes-in");
      System.out.printf(
          "All alive: %,d requests; %,d bytes of blocks, %,d of objects, %,d up and %,d down%n",
          requests, stored, objects, up, server.count("bytes-out"));
      assertTrue(requests <= 4 * JOB.maps() && up <= 1.1 * stored);
      assertEquals(0, spark.executorsCounter("bytes.read"));

      spark.forgetTasks();
      requests = server.count("requests");
      JavaRDD<Long> second = JOB.ids(spark);
      second.first();
      List<ProcessHandle> victims = TestSpark.executors().subList(0, EXECUTORS / 2);
      victims.forEach(ProcessHandle::destroyForcibly);
      victims.forEach(victim -> victim.onExit().join());
      JOB.check(second);
      spark.context.sc().cleaner().get().doCleanupShuffle(1, true);
      requests = server.count("requests") - requests;
      System.out.printf("Half killed after the map stage: %,d requests%n", requests);
      assertTrue(requests <= JOB.maps() * JOB.reducers() / 20);
      assertEquals(JOB.maps(), spark.finishedMaps());
      assertEquals(List.of(), spark.fetchFailures());
    }
  }
}
