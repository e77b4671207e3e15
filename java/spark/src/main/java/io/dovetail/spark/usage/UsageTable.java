package io.dovetail.spark.usage;

import static org.apache.commons.text.StringEscapeUtils.escapeHtml4;

import io.dovetail.spark.StageUsage;
import io.dovetail.spark.compat.UiTab;
import io.dovetail.spark.conf.ClientSettings;
import java.math.BigDecimal;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.function.LongFunction;
import java.util.function.Supplier;
import java.util.function.ToLongFunction;
import org.apache.spark.status.api.v1.StageData;
import org.apache.spark.ui.SparkUI;

/** The HTML of the Dovetail tab. */
public final class UsageTable {
  private static final int MAX_DESCRIPTION = 200;

  private UsageTable() {}

  public static void attach(SparkUI ui, Supplier<List<StageUsage>> rows) {
    UiTab.attach(ui, "dovetail", "Shuffle Requests and Cost", tab -> html(rows.get(), tab));
  }

  private static List<Column> columns(StageUsage total) {
    return Arrays.asList(
        count("GET", "requests.get"),
        count("PUT", "requests.put"),
        new Column(
            "Other",
            "Listings, deletes and aborts",
            row -> Usages.amount(row, "requests.list") + Usages.amount(row, "requests.delete"),
            UsageTable::grouped),
        count("Retried", "requests.retried"),
        count("Throttled", "requests.throttled"),
        count("Merges", "packs.written"),
        bytes("From Locations", "bytes.inline"),
        bytes("From Copies", "bytes.copies"),
        bytes("From Peers", "bytes.peers"),
        bytes("From Store", "bytes.read"),
        bytes("Written", "bytes.written"),
        bytes("Spilled", "bytes.spilled"),
        new Column(
            "Compression",
            "bytes.uncompressed / bytes.compressed",
            UsageTable::ratioInHundredths,
            ratio -> ratio == 0 ? "" : String.format(Locale.ROOT, "%.1f&times;", ratio / 100.0)),
        new Column(
            "Waited",
            "How long tasks waited for reads, uploads and merges",
            row -> Usages.amount(row, "waits.nanos"),
            nanos -> String.format(Locale.ROOT, "%,.2f s", nanos / 1e9)),
        new Column(
            "Estimated Cost",
            "The requests, at the prices cost.get and cost.put",
            row -> Usages.amount(row, "cost.nanodollars"),
            cost -> dollars(cost, Usages.amount(total, "cost.nanodollars"))));
  }

  private static String html(List<StageUsage> rows, UiTab tab) {
    StageUsage total = new StageUsage();
    rows.forEach(row -> Usages.add(total, row));
    List<Column> columns = columns(total);
    StringBuilder html = new StringBuilder();
    html.append("<p>What each stage asked of the store, with retries and failed tasks. The cost is")
        .append(" that of the requests, at the prices <code>" + ClientSettings.PREFIX)
        .append("cost.get</code> and <code>cost.put</code>.</p>\n")
        .append("<table id=\"dovetail-stages\" class=\"" + tab.tableClass() + "\">\n")
        .append("<thead><tr><th>Stage Id</th><th>Description</th><th>Status</th>");
    for (Column column : columns) {
      html.append("<th style=\"text-align: right\" title=\"" + column.help + "\">")
          .append(column.title + "</th>");
    }
    html.append("</tr></thead>\n<tbody>\n");
    for (StageUsage row : rows) {
      html.append("<tr>")
          .append(identify(row, tab.stage(row.stageId, row.attempt)))
          .append(figures(row, columns));
    }
    html.append("</tbody>\n<tfoot style=\"font-weight: bold\">\n")
        .append("<tr><td>Total</td><td></td><td></td>")
        .append(figures(total, columns));
    return html.append("</tfoot></table>").toString();
  }

  private static String identify(StageUsage row, Optional<StageData> stage) {
    String id = row.stageId + (row.attempt == 0 ? "" : " (retry " + row.attempt + ")");
    String name = row.stageId == UsageLedger.EARLIER ? "Earlier" : id;
    return String.format(
        Locale.ROOT,
        "<td sorttable_customkey=\"%d\">%s</td>%s",
        row.stageId,
        name,
        stage.map(UsageTable::describe).orElse("<td></td><td></td>"));
  }

  private static String describe(StageData stage) {
    String description = stage.description().isDefined() ? stage.description().get() : stage.name();
    if (description.codePointCount(0, description.length()) > MAX_DESCRIPTION) {
      description =
          description.substring(0, description.offsetByCodePoints(0, MAX_DESCRIPTION)) + "...";
    }
    // A relative link holds behind proxies and in the history server.
    return String.format(
        Locale.ROOT,
        "<td style=\"overflow-wrap: anywhere\">"
            + "<a href=\"../stages/stage/?id=%d&amp;attempt=%d\" title=\"%s\">%s</a></td><td>%s</td>",
        stage.stageId(),
        stage.attemptId(),
        escapeHtml4(stage.name()),
        escapeHtml4(description),
        stage.status().name().toLowerCase(Locale.ROOT));
  }

  private static String figures(StageUsage row, List<Column> columns) {
    StringBuilder cells = new StringBuilder();
    for (Column column : columns) {
      long value = column.value.applyAsLong(row);
      cells
          .append("<td style=\"text-align: right; white-space: nowrap\" sorttable_customkey=\"")
          .append(value + "\">" + column.format.apply(value) + "</td>");
    }
    return cells.append("</tr>\n").toString();
  }

  private static long ratioInHundredths(StageUsage row) {
    long compressed = Usages.amount(row, "bytes.compressed");
    return compressed == 0
        ? 0
        : Math.round(100.0 * Usages.amount(row, "bytes.uncompressed") / compressed);
  }

  /** All rows get the decimals that show four digits of the total: a read costs $0.0000004. */
  public static String dollars(long nanodollars, long total) {
    int decimals = total == 0 ? 2 : Math.max(2, Math.min(9, 13 - Long.toString(total).length()));
    return String.format(Locale.ROOT, "$%,." + decimals + "f", BigDecimal.valueOf(nanodollars, 9));
  }

  private static String grouped(long number) {
    return String.format(Locale.ROOT, "%,d", number);
  }

  private static Column count(String title, String counter) {
    return new Column(title, counter, row -> Usages.amount(row, counter), UsageTable::grouped);
  }

  private static Column bytes(String title, String counter) {
    return new Column(title, counter, row -> Usages.amount(row, counter), UiTab::bytes);
  }

  private static final class Column {
    final String title;
    final String help;
    final ToLongFunction<StageUsage> value;
    final LongFunction<String> format;

    Column(
        String title, String help, ToLongFunction<StageUsage> value, LongFunction<String> format) {
      this.title = title;
      this.help = help;
      this.value = value;
      this.format = format;
    }
  }
}
