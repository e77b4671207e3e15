package io.dovetail.workloads;

import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructField;

/** A benchmark query. */
record Query(String name, String text) {
  private static final Pattern COMMENT = Pattern.compile("(?m)^\\s*--.*$");
  private static final Pattern ENDING = Pattern.compile("(?i)(\\s+limit\\s+\\d+)?[\\s;]*\\z");
  private static final Pattern ORDER_BY_OR_BRACKET = Pattern.compile("(?i)\\border\\s+by\\b|[()]");

  Answer run(SparkSession spark) {
    return Answer.of(spark.sql(orderedText(spark)));
  }

  /** The text, changed so that it has only one right answer. */
  String orderedText(SparkSession spark) {
    String sql = COMMENT.matcher(text).replaceAll("");
    return withTotalOrder(sql, tieBreakers(spark.sql(sql).schema().fields()));
  }

  /**
   * SQL leaves open the order of tied rows, and which of them a LIMIT keeps. Ending the outermost
   * ORDER BY with every output column leaves one right answer, which is also a right answer to the
   * query as written.
   */
  private static String withTotalOrder(String sql, List<String> tieBreakers) {
    Matcher ending = ENDING.matcher(sql);
    int end = ending.find() ? ending.start() : sql.length();
    return sql.substring(0, end)
        + (hasOutermostOrder(sql) ? ", " : "\nORDER BY ")
        + String.join(", ", tieBreakers)
        + sql.substring(end);
  }

  /** Column positions, with floating-point ones last because their final digits can vary. */
  private static List<String> tieBreakers(StructField[] columns) {
    List<String> exact = new ArrayList<>();
    List<String> floating = new ArrayList<>();
    for (int i = 0; i < columns.length; i++) {
      boolean isFloating = Answer.isFloatingPoint(columns[i].dataType().simpleString());
      (isFloating ? floating : exact).add(Integer.toString(i + 1));
    }
    exact.addAll(floating);
    return exact;
  }

  private static boolean hasOutermostOrder(String sql) {
    int depth = 0;
    for (Matcher token = ORDER_BY_OR_BRACKET.matcher(sql); token.find(); ) {
      if (token.group().equals("(")) {
        depth++;
      } else if (token.group().equals(")")) {
        depth--;
      } else if (depth == 0) {
        return true;
      }
    }
    return false;
  }
}
