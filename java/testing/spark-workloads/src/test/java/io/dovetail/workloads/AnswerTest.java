package io.dovetail.workloads;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The TPC checks are worth only as much as this comparison. */
class AnswerTest {
  private static final Answer EXPECTED = answer("a 1.00 0.3", "b 2.00 \\N");

  @Test
  void allowsRoundingInFloatingPointColumns() {
    Answer rounded = answer("a 1.00 " + (0.1 + 0.2), "b 2.00 \\N");
    assertEquals(Optional.empty(), rounded.differenceFrom(EXPECTED));
  }

  @Test
  void findsEveryOtherDifference() {
    List<Answer> wrong =
        List.of(
            answer("a 1.00 0.3"),
            answer("a 1.00 0.3", "b 2.00 \\N", "b 2.00 \\N"),
            answer("b 2.00 \\N", "a 1.00 0.3"),
            answer("a 1.0000000000000001 0.3", "b 2.00 \\N"),
            answer("a 1.00 0.3000000001", "b 2.00 \\N"),
            answer("a 1.00 NaN", "b 2.00 \\N"),
            answer("a 1.00 Infinity", "b 2.00 \\N"),
            answer("a 1.00 0.3", "b 2.00 0.0"),
            new Answer(List.of("string", "string", "double"), EXPECTED.rows()));
    for (Answer answer : wrong) {
      assertTrue(answer.differenceFrom(EXPECTED).isPresent(), answer::toString);
    }
  }

  @Test
  void readsWhatItWrote(@TempDir Path folder) throws IOException {
    Answer answer = answer("a 1.00 0.3", "  ");
    answer.write(folder.resolve("q1.tsv"));
    assertEquals(answer, Answer.read(folder.resolve("q1.tsv")));
  }

  private static Answer answer(String... rows) {
    return new Answer(
        List.of("string", "decimal(20,16)", "double"),
        Arrays.stream(rows).map(row -> List.of(row.split(" ", -1))).toList());
  }
}
