package io.dovetail.workloads;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class BenchmarkTest {
  @Test
  void aDifferentAnswerEndsTheRun() {
    Request request = Request.whole(Job.SORT, 1);
    Field.requireOneAnswer(request, round(1, 1));
    var runs = Map.of(Contender.MINIO, run(1, 8), Contender.STOCK, run(1, 7));
    assertEquals(
        "sort: minio differs from stock: row 1 is [8], not [7]",
        assertThrows(IllegalStateException.class, () -> Field.requireOneAnswer(request, runs))
            .getMessage());
  }

  @Test
  void slowerQueriesGetRoundsInPairs() {
    assertFalse(needsMore(List.of(round(2, 2.1))));
    assertTrue(needsMore(List.of(round(2, 2.3))));
    assertTrue(needsMore(List.of(round(2, 2.3), round(2, 1))));
    assertFalse(needsMore(List.of(round(2, 2.3), round(2, 1), round(2, 2))));
    assertTrue(needsMore(List.of(round(2, 2.3), round(2, 1), round(2, 2.3))));
  }

  @Test
  void shortQueriesGetThreeRounds() {
    var quick = round(0.5, 0.4);
    assertTrue(needsMore(List.of(quick)));
    assertFalse(needsMore(List.of(quick, quick, quick)));
  }

  private static boolean needsMore(List<Map<Contender, Measurement>> done) {
    return Benchmark.needsAnotherRound(done, 1);
  }

  private static Map<Contender, Measurement> round(double stockSeconds, double localSeconds) {
    return Map.of(Contender.STOCK, run(stockSeconds, 7), Contender.LOCAL, run(localSeconds, 7));
  }

  private static Measurement run(double seconds, long answer) {
    return new Measurement(
        seconds, Usage.NONE, Usage.NONE, 0, 0, Map.of(), Answer.ofNumbers(answer));
  }
}
