package io.dovetail.workloads;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/** The rows of a query in order, as text, with the SQL type of each column. */
record Answer(List<String> types, List<List<String>> rows) {
  private static final String NULL = "\\N";

  /**
   * A floating-point sum depends on the order of its terms, which no shuffle fixes. This covers
   * that rounding, and is far below the effect of one row among a few million.
   */
  private static final double RELATIVE_TOLERANCE = 1e-12;

  static Answer of(Dataset<Row> query) {
    List<String> types =
        Arrays.stream(query.schema().fields()).map(f -> f.dataType().simpleString()).toList();
    return new Answer(types, query.collectAsList().stream().map(Answer::cells).toList());
  }

  /** One row of counts or hashes. */
  static Answer ofNumbers(long... numbers) {
    return new Answer(
        Collections.nCopies(numbers.length, "bigint"),
        List.of(Arrays.stream(numbers).mapToObj(Long::toString).toList()));
  }

  static Answer read(Path file) throws IOException {
    List<List<String>> lines =
        Files.readAllLines(file).stream().map(line -> List.of(line.split("\t", -1))).toList();
    return new Answer(lines.get(0), lines.subList(1, lines.size()));
  }

  /** Writes the types and then the rows, separated by tabs. The file appears only when whole. */
  void write(Path file) throws IOException {
    Files.createDirectories(file.getParent());
    Path partial = Files.createTempFile(file.getParent(), null, ".part");
    Files.write(
        partial,
        Stream.concat(Stream.of(types), rows.stream()).map(c -> String.join("\t", c)).toList());
    Files.move(partial, file, StandardCopyOption.ATOMIC_MOVE);
  }

  /** Describes the first difference, if there is one. */
  Optional<String> differenceFrom(Answer expected) {
    if (!types.equals(expected.types)) {
      return Optional.of("the columns are " + types + ", not " + expected.types);
    }
    if (rows.size() != expected.rows.size()) {
      return Optional.of("there are " + rows.size() + " rows, not " + expected.rows.size());
    }
    return IntStream.range(0, rows.size())
        .filter(i -> !sameRow(rows.get(i), expected.rows.get(i)))
        .mapToObj(i -> "row " + (i + 1) + " is " + rows.get(i) + ", not " + expected.rows.get(i))
        .findFirst();
  }

  static boolean isFloatingPoint(String type) {
    return type.equals("double") || type.equals("float");
  }

  private boolean sameRow(List<String> a, List<String> b) {
    return IntStream.range(0, types.size())
        .allMatch(i -> sameCell(types.get(i), a.get(i), b.get(i)));
  }

  private static boolean sameCell(String type, String a, String b) {
    if (!isFloatingPoint(type) || a.equals(b) || a.equals(NULL) || b.equals(NULL)) {
      return a.equals(b);
    }
    double x = Double.parseDouble(a);
    double y = Double.parseDouble(b);
    return Math.abs(x - y) <= RELATIVE_TOLERANCE * Math.min(Math.abs(x), Math.abs(y));
  }

  private static List<String> cells(Row row) {
    List<String> cells = new ArrayList<>();
    for (int i = 0; i < row.length(); i++) {
      cells.add(row.isNullAt(i) ? NULL : escape(row.get(i).toString()));
    }
    return cells;
  }

  private static String escape(String text) {
    return text.replace("\\", "\\\\")
        .replace("\t", "\\t")
        .replace("\n", "\\n")
        .replace("\r", "\\r");
  }
}
