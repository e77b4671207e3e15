package io.dovetail;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.testing.FileTree;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.function.LongConsumer;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ArrowTest {
  @TempDir Path root;
  private final ArrowRows rows = new ArrowRows();

  @AfterEach
  void everyArrayWasReleased() {
    rows.close();
  }

  private ArrowWriter writer(Job job) {
    return job.client.arrowWriter(job.shuffle, 0, 0, WriterOptions.DEFAULT, rows.schema);
  }

  private List<String> read(Job job) {
    Plan plan = job.tracker.plan(0, 0, 1, 0, job.shuffle.partitions());
    try (ArrowReader reader = job.client.arrowReader(plan)) {
      List<String> found = rows.read(reader);
      assertTrue(reader.stats().storedBytes() > 0);
      found.sort(Comparator.comparing(row -> row.charAt(0)));
      return found;
    }
  }

  /** The budget is so small that a write outlasts its first wait. */
  @Test
  void vectorsCanBeOverwrittenOnceAWriteHasReturned() {
    int[] partitions = IntStream.range(0, 150_000).map(row -> row % 3).toArray();
    try (Job job = new Job(Job.settings("root", root.toString(), "memory", "2m"), 1, 3);
        ArrowWriter writer = writer(job)) {
      for (int first : new int[] {0, 150_000}) {
        rows.export(first, 150_000, array -> writer.write(partitions, rows.schema, array));
      }
      Commit commit = writer.commit();
      job.tracker.register(commit.location());
      assertEquals(100_000, commit.sizes().get(2).rows());
      assertEquals(100_000, job.tracker.sizes(0).get(2).rows());
      assertEquals(ArrowRows.dealt(300_000, 3), read(job));
    }
  }

  @Test
  void aRefusedBatchIsReleasedAndTheWriterGoesOn() {
    try (Job job = new Job(root, 1, 1);
        ArrowWriter writer = writer(job)) {
      assertRefused("no partition 1", array -> writer.write(1, rows.schema, array));
      assertRefused("negative", array -> writer.write(new int[] {0, -1}, rows.schema, array));
      assertRefused("for 2 rows", array -> writer.write(new int[3], rows.schema, array));
      assertRefused("is null", array -> writer.write(null, rows.schema, array));
      assertRefused("ArrowSchema", array -> writer.write(0, 0, array));
      assertThrows(DovetailException.InvalidArgument.class, () -> writer.write(0, rows.schema, 0));
      rows.export(0, 5, array -> writer.write(0, rows.schema, array));
      job.tracker.register(writer.commit().location());
      assertEquals(ArrowRows.dealt(5, 1), read(job));
    }
  }

  private void assertRefused(String cause, LongConsumer write) {
    Exception refusal =
        assertThrows(DovetailException.InvalidArgument.class, () -> rows.export(0, 2, write));
    assertTrue(refusal.getMessage().contains(cause), refusal.getMessage());
  }

  @Test
  void anInterruptCancelsAWriteAndReleasesItsBatch() {
    try (Job job = new Job(root, 1, 1);
        ArrowWriter writer = writer(job)) {
      Thread.currentThread().interrupt();
      assertThrows(
          DovetailException.Cancelled.class,
          () -> rows.export(0, 2, array -> writer.write(0, rows.schema, array)));
      assertTrue(Thread.interrupted());
      assertThrows(DovetailException.Cancelled.class, writer::commit);
    }
  }

  @Test
  void aLostOutputNamesItsMap() throws IOException {
    try (Job job = new Job(root, 1, 1);
        ArrowWriter writer = writer(job)) {
      rows.export(0, 5, array -> writer.write(0, rows.schema, array));
      job.tracker.register(writer.commit().location());
      Files.delete(FileTree.files(root).get(0).toPath());
      DovetailException lost = assertThrows(DovetailException.OutputLost.class, () -> read(job));
      assertEquals(0, lost.output().get().map());
    }
  }

  @Test
  void theExampleAddsUpEachPartition() throws ReflectiveOperationException {
    PrintStream console = System.out;
    ByteArrayOutputStream printed = new ByteArrayOutputStream();
    System.setOut(new PrintStream(printed, true));
    try {
      Object arguments = new String[] {root.toString()};
      Class.forName("ArrowShuffle").getMethod("main", String[].class).invoke(null, arguments);
    } finally {
      System.setOut(console);
    }
    assertTrue(printed.toString().contains("partition 9: 50000400000"), printed.toString());
  }
}
